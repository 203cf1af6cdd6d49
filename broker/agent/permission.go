package agent

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regent/regent/broker/link"
)

const (
	// maxRequests is above the number of subagents that a CLI runs at once.
	maxRequests = 16
	// leaderLease is how long a hook waits without word that its request is on
	// show. It outlasts a failover, a half-open link and a broker's restart, but not an outage.
	leaderLease = 30 * time.Second
)

// request is a permission hook that waits.
type request struct {
	link.Permission
	event    Event
	onShow   chan struct{}
	decision link.Decision // set before over is closed
	over     chan struct{}
}

func (q *request) isFor(e Event) bool {
	mine, theirs := q.event.Input.Clone(), e.Input.Clone()
	_, _ = mine.Canonicalize(jsontext.AllowInvalidUTF8(true)), theirs.Canonicalize(jsontext.AllowInvalidUTF8(true)) // else they differ
	return q.event.Tool == e.Tool && bytes.Equal(mine, theirs)
}

// ask returns nil for what a person cannot be shown whole.
func (r *Run) ask(e Event) *request {
	q := &request{event: e, onShow: make(chan struct{}, 1), over: make(chan struct{})}
	q.ID, q.Summary = strings.ToLower(rand.Text()), r.words.summary(e)
	var fits bool
	if q.Input, fits = r.words.whole(e.Input); fits && len(r.requests) < maxRequests && r.urgency.Allow() {
		if r.requests = append(r.requests, q); r.note(link.News{Asked: &q.Permission}) {
			return q
		}
		r.requests = r.requests[:len(r.requests)-1]
	}
	r.enter(link.NeedsYou, "asks at its terminal for "+q.Summary)
	return nil
}

// await returns what the hook is to print, which is nothing unless a person decided.
func (r *Run) await(q *request, hungUp <-chan struct{}) []byte {
	limit := time.After(time.Duration(r.Session.Agent.AnswerSeconds) * time.Second)
	for {
		select {
		case <-q.onShow:
			continue
		case <-q.over:
		case <-hungUp:
		case <-limit:
		case <-time.After(leaderLease):
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if slices.Contains(r.requests, q) {
			r.enter(link.NeedsYou, "asks at its terminal for "+q.Summary)
			r.settle(q, link.Undecided)
		}
		if q.decision == link.Undecided {
			return nil
		}
		return r.agent.Answer(q.event, q.decision == link.Allow)
	}
}

// Answer takes a leader's word on a request, and reports whether it still waits.
func (r *Run) Answer(v link.Verdict) (waits bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.requests, func(q *request) bool { return q.ID == v.ID })
	if i < 0 {
		return false
	}
	q := r.requests[i]
	if v.Decision == link.Undecided {
		select {
		case q.onShow <- struct{}{}:
		default:
		}
		return true
	}
	if r.enter(link.Working, q.Summary); v.Decision != link.Allow {
		r.doing = "was denied " + q.Summary
	}
	r.settle(q, v.Decision)
	return false
}

// Entered is told that a person has pressed Enter at the terminal. That answers
// a prompt which is on show, and else asks for it to be shown.
func (r *Run) Entered() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch waiting := slices.Clone(r.requests); {
	case len(waiting) > 0:
		if r.dialogue = true; r.agent.Habits().PromptsAtOnce && len(waiting) == 1 {
			r.enter(link.Working, "was answered at its terminal")
		} else {
			r.enter(link.NeedsYou, "asks at its terminal for "+waiting[0].Summary)
		}
		r.withdraw(func(*request) bool { return true })
	case r.state == link.NeedsYou && r.heard:
		r.enter(link.Working, "was answered at its terminal")
		r.note(link.News{})
	}
}

func (r *Run) withdraw(over func(*request) bool) {
	for _, q := range slices.Clone(r.requests) {
		if over(q) {
			r.settle(q, link.Undecided)
		}
	}
}

func (r *Run) settle(q *request, decision link.Decision) {
	r.requests = slices.DeleteFunc(r.requests, func(other *request) bool { return other == q })
	q.decision = decision
	close(q.over)
	r.note(link.News{Settled: &link.Verdict{ID: q.ID, Decision: decision}})
}
