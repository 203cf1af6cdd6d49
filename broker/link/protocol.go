// Package link is the protocol between a broker and a main.
//
// A broker keeps one WebSocket to every main, over mutual TLS, multiplexed into
// streams. Either end opens a stream with a request that names an operation,
// and frames follow: a length, then JSON. A Query changes nothing, and any main
// may ask it. A Command carries the leader's Authority, and the broker refuses
// it if it has seen a higher one.
package link

import (
	"cmp"
	"time"
)

const (
	// Path is where a main accepts links.
	Path = "/api/v1/link"
	// Subprotocol is this protocol's version, as the WebSocket names it.
	Subprotocol = "regent-link.1"
	// ServerName makes a main ask for the broker's certificate.
	ServerName = "regent.internal"
)

// What a main asks of a broker.
var (
	// Follow announces a leader. The broker sends each batch of Events that it
	// lacks, and the leader answers with the offset it committed.
	Follow = Command[Following, []Event]{"follow"}
	// Launch starts an attempt at a session, unless it has been launched before.
	Launch = Command[Session, struct{}]{"launch"}
	// Stop ends a session, or keeps it from ever starting.
	Stop = Command[StopRequest, struct{}]{"stop"}
	// Forget deletes the files of the ended session with the given ID.
	Forget = Command[string, Forgotten]{"forget"}
	// ReadOutput returns part of what a session has printed.
	ReadOutput = Query[OutputRequest, Output]{"output"}
)

// WatchRoster is what a broker asks of a main: the Roster, and each later one.
var WatchRoster = Query[struct{}, Roster]{"roster"}

// Authority is a leader's place in history.
type Authority struct {
	Generation   uint64 `json:"generation"`
	GenerationID string `json:"generation_id"`
	Epoch        uint64 `json:"epoch"`
}

// Supersedes reports whether a may command a broker that has obeyed seen. Of two
// generations with one counter, only the first seen ever may.
func (a Authority) Supersedes(seen Authority) bool {
	if a.Generation == seen.Generation && a.GenerationID != seen.GenerationID {
		return false
	}
	return cmp.Or(cmp.Compare(a.Generation, seen.Generation), cmp.Compare(a.Epoch, seen.Epoch)) >= 0
}

// Roster lists the only mains that a broker talks to.
type Roster struct {
	Generation uint64 `json:"generation"`
	Version    uint64 `json:"version"`
	Mains      []Main `json:"mains"`
}

// After reports whether r is the newer. Mains that a recovery left behind may
// have gone on changing their own.
func (r Roster) After(other Roster) bool {
	return cmp.Or(cmp.Compare(r.Generation, other.Generation), cmp.Compare(r.Version, other.Version)) > 0
}

// Main is one of them.
type Main struct {
	ID      string `json:"id"` // the fingerprint of its key
	Name    string `json:"name"`
	Address string `json:"address"`
}

// Grant is what a machine is given when it enrols.
type Grant struct {
	Name        string `json:"name"`
	Certificate []byte `json:"certificate"`
	CA          []byte `json:"ca"`
	Roster      Roster `json:"roster"`
}

// Session is a command to run. ID and Attempt together name one launch.
type Session struct {
	ID      string            `json:"id"`
	Attempt int               `json:"attempt"` // from 1
	Command []string          `json:"command"`
	Dir     string            `json:"dir,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	// Secrets are variables too, whose values are redacted from all that is kept.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Obstacle, if set, is why the attempt must fail instead of starting.
	Obstacle string `json:"obstacle,omitempty"`
	// GraceSeconds is how long its processes get between SIGTERM and SIGKILL.
	GraceSeconds int `json:"grace_seconds"`
	// TimeLimitSeconds, if set, counts from FirstStart, or else from this launch.
	TimeLimitSeconds int        `json:"time_limit_seconds,omitzero"`
	FirstStart       *time.Time `json:"first_start,omitempty"` // by the machine's own clock

	Agent *AgentLaunch `json:"agent,omitempty"`
	// Checkout, if set, is where it runs, and Dir is then within that.
	Checkout *Checkout `json:"checkout,omitempty"`
}

// StopRequest asks a session to end, and kills it after the grace period.
type StopRequest struct {
	ID           string `json:"id"`
	Attempt      int    `json:"attempt"`
	GraceSeconds int    `json:"grace_seconds"`
}

// State is where a session is in its life.
type State string

// A session is pending, then perhaps running, then in one of the final states.
const (
	Pending   State = "pending"
	Running   State = "running"
	Exited    State = "exited"    // the command ended, with an exit code
	Failed    State = "failed"    // it could not be started
	Cancelled State = "cancelled" // it was stopped before it started
	Lost      State = "lost"      // it ended unseen, as in a reboot
)

// Final reports whether a session in this state will never change again.
func (s State) Final() bool { return s == Exited || s == Failed || s == Cancelled || s == Lost }

// Status is what a machine knows of one attempt at a session.
type Status struct {
	Attempt   int        `json:"attempt"`
	State     State      `json:"state"`
	StartedAt *time.Time `json:"started_at,omitempty"`
	EndedAt   *time.Time `json:"ended_at,omitempty"`
	ExitCode  *int32     `json:"exit_code,omitempty"`
	Error     string     `json:"error,omitempty"`
}

// TimedOut is the Error of an attempt that was ended by its time limit.
const TimedOut = "it reached its time limit"

// Follows reports whether s is news to someone who last heard of earlier.
func (s Status) Follows(earlier Status) bool {
	if s.Attempt != earlier.Attempt {
		return s.Attempt > earlier.Attempt
	}
	return !earlier.State.Final() && s.State != earlier.State && s.State != Pending
}

// Following is what a leader has on record of a machine.
type Following struct {
	Committed  Offset   `json:"committed"`
	Unfinished []Wanted `json:"unfinished"`
}

// Wanted is an attempt that the leader takes to be pending or running.
type Wanted struct {
	ID      string `json:"id"`
	Attempt int    `json:"attempt"`
	State   State  `json:"state"`
}

// Offset is a place in a broker's spool of events. The first event is at 1.
type Offset uint64

// Event says that a session's status changed, or else brings its agent's Note.
type Event struct {
	Offset  Offset `json:"offset"`
	Session string `json:"session"`
	Status  Status `json:"status,omitzero"`
	Note    *Note  `json:"note,omitempty"`
}

// OutputRequest asks for output from a byte offset on, and waits a while for
// some if there is none yet.
type OutputRequest struct {
	ID          string `json:"id"`
	Offset      int64  `json:"offset"`
	WaitSeconds int    `json:"wait_seconds"`
	Last        int64  `json:"last,omitzero"` // begin at most this many bytes before the end
}

// Output is a run of the bytes that a session's terminal was sent.
type Output struct {
	Offset int64  `json:"offset"` // of Data; later than asked if older output was dropped
	Data   []byte `json:"data"`
	Ended  bool   `json:"ended"` // nothing follows Data, nor ever will
}
