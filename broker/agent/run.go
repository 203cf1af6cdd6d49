package agent

import (
	"cmp"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/regent/regent/broker/link"
)

const (
	// silence is how long an agent may work without a hook before nobody can say that it does.
	silence = 10 * time.Minute
	// greetWithin is how long a start may take. After it, the CLI is probably asking
	// to log in, or to trust the folder.
	greetWithin = 20 * time.Second
	// quietStart is given to a CLI that fires no hook until its first prompt.
	quietStart = 3 * time.Second
	// lastWords lets an agent that is done save its conversation.
	lastWords = time.Second

	// An agent gets this many urgent notes, each of which costs the cluster a commit.
	urgentPerSecond, urgentBurst = 20, 200
)

// Run follows one attempt at an agent's session. Its goroutines and timers end
// with the runner's process.
type Run struct {
	Config
	agent                 Agent
	words                 words
	urgency, publications *rate.Limiter
	door                  string
	listener              *net.UnixListener

	mu       sync.Mutex
	memory   memory
	state    link.AgentState // by its hooks; see note for what overrides it
	doing    string
	since    time.Time // when it entered that state
	timer    *time.Timer
	noted    link.Note
	heard    bool // a hook has fired
	prompted bool // its first prompt is on its way in
	resuming bool // no hook has yet shown the old conversation
	astray   bool // and one has shown another
	dialogue bool // it has asked something at its terminal, which may still be on show
	closed   bool
	requests []*request
	messages []*message
}

func (r *Run) begin(prompted bool) {
	if r.prompted = prompted; r.resuming {
		r.enter(link.Recovering, "resuming its conversation")
	} else {
		r.enter(link.Working, "starting")
	}
	if prompted || r.agent.Habits().Greets {
		r.after(greetWithin, func() { r.enter(link.NeedsYou, "no hook has fired; it may be asking something at its terminal") })
	} else {
		r.after(quietStart, func() { r.enter(link.Idle, "") })
	}
	r.note(link.News{})
}

// hear takes in a hook. If that is to wait for a person, it returns its request.
func (r *Run) hear(e Event) *request {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.note(link.News{})
	r.follow(e)
	r.heard = true
	switch e.Step {
	case Began:
		if r.prompted {
			r.enter(link.Working, "starting")
		} else {
			r.enter(link.Idle, "")
		}
	case Prompted:
		r.prompted = false
		r.enter(link.Working, "reading a prompt") // not its text, which is stored only sealed
		r.confirm(e.Text)
	case Using:
		r.enter(link.Working, r.words.summary(e))
	case Used: // Claude Code leaves the hook waiting when it is answered at the terminal
		r.enter(link.Working, "finished "+r.words.summary(e))
		r.withdraw(func(q *request) bool { return q.isFor(e) })
	case Asks:
		return r.ask(e)
	case Waits:
		if r.state == link.Idle { // which may only be a reminder of that
			r.dialogue = true
		} else if len(r.requests) == 0 {
			r.enter(link.NeedsYou, cmp.Or(r.words.line(e.Text), "it waits at its terminal"))
		}
	case Rests: // an interrupted turn has no hook of its own
		if r.state != link.NeedsYou && r.state != link.Idle {
			r.enter(link.Idle, "")
		}
	case Stopped:
		r.rest("", 0)
	case Failed:
		r.rest("its turn ended in an error", 1)
	default:
		if r.state == link.Working || r.state == link.Silent {
			r.enter(link.Working, r.doing)
		}
	}
	return nil
}

// follow keeps track of the conversation, which a person may change. One that
// stands in for the conversation to be resumed is never taken for it.
func (r *Run) follow(e Event) {
	chosen := e.Opening == Cleared || e.Opening == Resumed && r.astray // the first to be resumed is the CLI's doing
	switch {
	case e.Conversation == "" || e.Subagent:
	case e.Conversation == r.memory.Conversation:
		r.resuming, r.astray = false, false
	case r.resuming && !chosen:
		r.astray = true
	case e.Opening == Startup && r.heard && r.memory.Conversation != "":
		// Claude Code has announced an empty one beside the one that it resumed. A prompt shows which is in use.
	case e.Step == Began || e.Step == Prompted || r.memory.Conversation == "":
		r.memory.Conversation, r.resuming, r.astray = e.Conversation, false, false
		_ = r.memory.save(r.Folder) // a full disk must not stop the agent
	}
}

// rest ends a turn. A subagent in the background may still be asking.
func (r *Run) rest(doing string, code int32) {
	r.prompted = false
	r.enter(link.Idle, doing)
	r.withdraw(func(q *request) bool { return !q.event.Subagent })
	if r.Session.Agent.UntilIdle && !r.astray {
		r.finishSoon(code)
	}
}

func (r *Run) finishSoon(code int32) {
	r.after(lastWords, func() {
		if len(r.requests) > 0 || r.telling() {
			r.finishSoon(code)
		} else {
			r.Finish(code)
		}
	})
}

func (r *Run) enter(state link.AgentState, doing string) {
	r.state, r.doing, r.since = state, doing, time.Now()
	r.dialogue = r.dialogue || state == link.NeedsYou
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
	if state == link.Working {
		r.after(silence, func() { r.enter(link.Silent, doing) })
	}
}

// after calls fn unless a state is entered first.
func (r *Run) after(wait time.Duration, fn func()) {
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.timer == timer {
			fn()
			r.note(link.News{})
		}
	})
	r.timer = timer
}

// note spools what has changed, and reports whether the spool has it.
func (r *Run) note(news link.News) bool {
	note := link.Note{Attempt: r.Session.Attempt, State: r.state, Doing: r.doing, Conversation: r.memory.Conversation, Asking: len(r.requests)}
	if len(r.requests) > 0 {
		note.State, note.Doing = link.NeedsYou, "asks for "+r.requests[0].Summary
	} else if r.astray {
		note.State, note.Doing = link.RecoveryNeeded, "it began a new conversation instead of resuming "+r.memory.Conversation
	}
	standing := note
	if r.closed || news == (link.News{}) && note == r.noted {
		return !r.closed
	}
	note.News, note.Urgent = news, news != link.News{} || note.State != r.noted.State && r.urgency.Allow()
	if !r.Spool.add(note) {
		return false
	}
	r.noted = standing
	return true
}
