package plan

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"time"
)

// Outcome is what became of a slot, or of one attempt at it.
type Outcome string

// A run is waiting, then perhaps running, and then has one of the others.
const (
	Waiting   Outcome = "waiting" // for its backoff or its turn
	Running   Outcome = "running" // dispatched, and not known to have ended
	Ran       Outcome = "ran"     // to its end, with an exit code
	Failed    Outcome = "failed"  // it could not start, or ended unseen
	Cancelled Outcome = "cancelled"
	Skipped   Outcome = "skipped"
	Missed    Outcome = "missed"
	Unknown   Outcome = "unknown" // the cluster before a restore may have started it
)

// Open reports whether a run with this outcome has yet to end.
func (o Outcome) Open() bool { return o == Waiting || o == Running }

// Run records one attempt at a slot, or slots that had none.
type Run struct {
	Slot     time.Time  `json:"slot"`
	Attempt  int        `json:"attempt"` // from 1, or 0 if there was none
	Count    int64      `json:"count"`   // how many slots, from Slot on
	Outcome  Outcome    `json:"outcome" jsonschema:"enum=waiting,enum=running,enum=ran,enum=failed,enum=cancelled,enum=skipped,enum=missed,enum=unknown"`
	ExitCode *int32     `json:"exit_code" jsonschema:"nullable"`
	Reason   string     `json:"reason,omitempty"`
	DueAt    *time.Time `json:"due_at,omitempty"` // the slot, or the end of the backoff
	// Inherited means that the cluster before a restore may have gone on with its slot.
	Inherited bool `json:"inherited,omitempty"`
}

// Succeeded reports whether the command exited with 0.
func (r Run) Succeeded() bool { return r.Outcome == Ran && r.ExitCode != nil && *r.ExitCode == 0 }

// askedSlot is never a whole second, so it is no calendar's slot.
func askedSlot(now time.Time) time.Time { return time.UnixMicro(now.UnixMicro() | 1).UTC() }

// IDIn returns the ID of the run, and of its session. Whoever derives the run
// again, even from a database that has lost it, gets an ID that its broker knows.
func (r Run) IDIn(schedule string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", schedule, r.Slot.UnixMicro(), r.Attempt))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:10]))
}

// String says what became of the run, as in "exit 1" or "3 missed: why".
func (r Run) String() string {
	text := string(r.Outcome)
	if r.Outcome == Ran && r.ExitCode != nil {
		text = fmt.Sprint("exit ", *r.ExitCode)
	}
	if r.Count > 1 {
		text = fmt.Sprint(r.Count, " ", text)
	}
	if r.Reason != "" {
		text += ": " + r.Reason
	}
	return text
}
