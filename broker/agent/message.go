package agent

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/regent/regent/broker/link"
)

const (
	// settleFor is left to a CLI after a hook, which fires before it takes input.
	settleFor = time.Second
	// enterAfter keeps Enter from being taken for part of a paste.
	enterAfter = 200 * time.Millisecond
	// confirmWithin is how long the hook of a typed message is waited for.
	confirmWithin = 10 * time.Second
	echoTries     = 10
	echoTail      = 12 // characters
)

// Terminal is the agent's.
type Terminal interface {
	// Type gives fn the keyboard, unless somebody else has it.
	Type(who link.Writer, fn func(keys io.Writer))
	// Pastes reports whether the program has asked for pastes to be bracketed.
	Pastes() bool
	// Screen returns the text on show.
	Screen() string
}

// message is one that this attempt has been offered.
type message struct {
	link.Receipt
	text string // squeezed, until it is confirmed
}

func (r *Run) telling() bool {
	return slices.ContainsFunc(r.messages, func(m *message) bool { return m.Delivery == link.Queued || m.Delivery == link.Typed })
}

// ready is false wherever a key could answer a question.
func (r *Run) ready() bool {
	return r.state == link.Idle && len(r.requests) == 0 && !r.astray && !r.closed
}

// Tell types a message if the agent is idle. Else it does nothing, and the leader
// offers it again.
func (r *Run) Tell(in link.Message) {
	m, wait := r.admit(in)
	if m == nil {
		return
	}
	time.Sleep(wait)
	r.Terminal.Type(in.Writer, func(keys io.Writer) {
		before := r.Terminal.Screen()
		if !r.commit(m) {
			return
		}
		text := strings.Join(strings.Fields(in.Text), " ") // a newline would submit a part
		if r.Terminal.Pastes() {
			text = "\x1b[200~" + in.Text + "\x1b[201~"
		}
		if _, err := io.WriteString(keys, text); err == nil && r.maySubmit(in.Text, before) {
			_, _ = io.WriteString(keys, "\r") // else it is unconfirmed
		}
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.messages = slices.DeleteFunc(r.messages, func(other *message) bool { return other == m && m.Delivery == link.Queued })
}

// admit returns nil for a message that must wait, or has been typed before.
func (r *Run) admit(in link.Message) (_ *message, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch i := slices.IndexFunc(r.messages, func(m *message) bool { return m.ID == in.ID }); {
	case i >= 0 && r.messages[i].Delivery != link.Queued:
		r.deliver(r.messages[i], r.messages[i].Delivery)
	case slices.Contains(r.memory.Typed, in.ID):
		r.note(link.News{Told: &link.Receipt{ID: in.ID, Delivery: link.Unconfirmed}})
	case r.ready() && !r.telling():
		m := &message{link.Receipt{ID: in.ID, Delivery: link.Queued}, squeeze(in.Text)}
		r.messages = append(r.messages[max(0, len(r.messages)-rememberedMessages):], m)
		return m, settleFor - time.Since(r.since)
	}
	return nil, 0
}

// commit writes down that m is typed, before it is.
func (r *Run) commit(m *message) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.memory
	if next.Typed = append(slices.Clip(next.Typed), m.ID); !r.ready() || next.save(r.Folder) != nil {
		return false
	}
	r.memory = next
	r.deliver(m, link.Typed)
	time.AfterFunc(confirmWithin, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if m.Delivery == link.Typed {
			r.deliver(m, link.Unconfirmed)
		}
	})
	return true
}

// maySubmit says whether Enter is safe. Where the hooks cannot rule out a question
// on the screen, the text must first show there: a question does not echo a paste.
// What the screen had before is no echo, since a question may itself say "continue".
func (r *Run) maySubmit(text, before string) bool {
	tail := []rune(squeeze(r.words.secrets.Text(text))) // as the screen has it
	tail = tail[max(0, len(tail)-echoTail):]
	echoes := func(screen string) int {
		screen = squeeze(screen)
		return strings.Count(screen, string(tail)) + strings.Count(screen, "[Pasted")
	}
	for range echoTries {
		time.Sleep(enterAfter)
		r.mu.Lock()
		sure := r.heard && !r.dialogue
		r.mu.Unlock()
		if !sure && echoes(r.Terminal.Screen()) <= echoes(before) {
			continue
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.ready()
	}
	return false
}

// confirm finds the newest message in a prompt, which may also hold a draft, or an
// earlier message that was left unsubmitted.
func (r *Run) confirm(prompt string) {
	prompt = squeeze(prompt)
	for _, m := range slices.Backward(r.messages) {
		if m.Delivery == link.Queued {
			continue
		}
		at := strings.LastIndex(prompt, m.text)
		if m.Delivery == link.Confirmed || at < 0 {
			return
		}
		prompt, m.text = prompt[:at], ""
		r.deliver(m, link.Confirmed)
	}
}

func (r *Run) deliver(m *message, to link.Delivery) {
	m.Delivery = to
	r.note(link.News{Told: new(m.Receipt)})
}
