// Package plan decides what a schedule does at a given moment: which slots run,
// which are skipped or missed, and what is tried again. It does no I/O.
//
// Each slot from the schedule's cursor up to now ends up in exactly one record,
// and the cursor only moves forward, whatever the clock does.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/regent/regent/services/scheduler/calendar"
)

const (
	// Grace is how overdue a slot may be and still count as late, not missed.
	Grace = time.Minute
	// MaxCatchUp is how many missed slots MissedAll runs.
	MaxCatchUp = 100
	// MaxOpen stops a command that hangs from filling its machine with copies.
	MaxOpen = 500
	// maxBackoff caps the doubling wait before a retry.
	maxBackoff = time.Hour
)

const outage = "there was no leader, or no machine to run on"

// The values of a Policy.
const (
	MissedOnce   = "once"
	MissedSkip   = "skip"
	MissedAll    = "all"
	OverlapSkip  = "skip"
	OverlapAllow = "allow"
)

// Policy is what a schedule does when things do not go to time.
type Policy struct {
	Missed         string `json:"missed" jsonschema:"enum=once,enum=skip,enum=all"`
	Overlap        string `json:"overlap" jsonschema:"enum=skip,enum=allow"`
	Retries        int    `json:"retries"`
	BackoffSeconds int    `json:"backoff_seconds"` // before the first retry
}

// State is all that a decision depends on.
type State struct {
	Policy
	Calendar calendar.Calendar
	Cursor   time.Time // the first slot without a record, or zero if none is left
	Paused   bool
	Open     []Run // waiting, running, or ended since the last plan
	// Unavailable means that no machine can take a run now.
	Unavailable bool
	// Asked means that somebody wants a run now, beside the calendar's.
	Asked bool
}

// Plan is what to write.
type Plan struct {
	// Runs are new or changed. Those that are Running are to be started.
	Runs   []Run
	Cursor time.Time
	// Wake is when to plan again, or zero if only an event can make work.
	Wake time.Time
	// Held means that work is due, and waits for a machine.
	Held bool
	// Verdict is the run that last succeeded or failed for good, if one has.
	Verdict *Run
}

type planner struct {
	State
	Plan    Plan
	now     time.Time
	running int
	waiting []Run
}

// Make returns the plan for a schedule at now.
func Make(s State, now time.Time) Plan {
	p := &planner{State: s, now: now, Plan: Plan{Cursor: s.Cursor}}
	for _, run := range slices.SortedFunc(slices.Values(s.Open), InOrder) {
		p.review(run)
	}
	if !s.Paused && !s.Cursor.IsZero() && !s.Cursor.After(now) && !s.Unavailable {
		p.consume()
	}
	if s.Asked {
		p.enqueue(askedSlot(now), 1, now)
	}
	p.start()
	if !s.Paused {
		p.wakeAt(p.Plan.Cursor)
	}
	return p.Plan
}

// InOrder sorts runs by slot, and then by attempt.
func InOrder(a, b Run) int { return cmp.Or(a.Slot.Compare(b.Slot), a.Attempt-b.Attempt) }

// record notes a run, in place of what this plan said of it before.
func (p *planner) record(run Run) {
	if i := slices.IndexFunc(p.Plan.Runs, func(r Run) bool { return InOrder(r, run) == 0 }); i >= 0 {
		p.Plan.Runs[i] = run
	} else {
		p.Plan.Runs = append(p.Plan.Runs, run)
	}
}

func (p *planner) enqueue(slot time.Time, attempt int, due time.Time) {
	run := Run{Slot: slot, Attempt: attempt, Count: 1, Outcome: Waiting, DueAt: &due}
	p.waiting = append(p.waiting, run)
	p.record(run)
}

func (p *planner) review(run Run) {
	switch run.Outcome {
	case Running: // also when nobody knows: its machine is out of reach
		p.running++
		return
	case Waiting:
		p.waiting = append(p.waiting, run)
		return
	}
	p.record(run)
	switch {
	case run.Outcome == Cancelled, run.Outcome == Missed && run.Attempt == 1:
	case run.Succeeded() || run.Outcome == Missed || run.Attempt > p.Retries || p.Paused:
		p.Plan.Verdict = &run
	case run.Inherited:
		p.record(unknown(run.Slot, run.Attempt+1, p.now))
	default:
		backoff := time.Duration(p.BackoffSeconds) * time.Second << (run.Attempt - 1)
		p.enqueue(run.Slot, run.Attempt+1, p.now.Add(min(backoff, maxBackoff)))
	}
}

// consume gives a record to every slot that is due.
func (p *planner) consume() {
	if slot := p.Calendar.Next(p.Cursor.Add(-time.Second)); !slot.Equal(p.Cursor) {
		p.record(Run{Slot: p.Cursor, Count: 1, Outcome: Missed, Reason: "the zone's rules changed, and moved this slot"})
		if p.Cursor, p.Plan.Cursor = slot, slot; slot.IsZero() || slot.After(p.now) {
			return
		}
	}
	after, missedBy := p.Cursor.Add(-time.Second), p.now.Add(-Grace)
	var slots []time.Time
	if p.Cursor.After(missedBy) {
		missedBy = after
	} else {
		slots = calendar.Latest(p.Calendar, after, missedBy, map[string]int{MissedOnce: 1, MissedAll: MaxCatchUp}[p.Missed])
		if count := p.Calendar.Count(after, missedBy) - int64(len(slots)); count > 0 {
			p.record(Run{Slot: p.Cursor, Count: count, Outcome: Missed, Reason: outage})
		}
	}
	next := p.Calendar.Next(missedBy)
	for ; !next.IsZero() && !next.After(p.now); next = p.Calendar.Next(next) {
		slots = append(slots, next)
	}
	p.Plan.Cursor = next

	// Slots that fell due together would otherwise only knock each other out.
	takeTurns := p.Missed == MissedAll && len(slots) > 1
	for _, slot := range slots {
		switch open := p.running + len(p.waiting); {
		case open >= MaxOpen:
			p.record(Run{Slot: slot, Count: 1, Outcome: Skipped, Reason: fmt.Sprintf("%d earlier runs had not ended", MaxOpen)})
		case open > 0 && p.Overlap == OverlapSkip && !takeTurns:
			p.record(Run{Slot: slot, Count: 1, Outcome: Skipped, Reason: "an earlier run had not ended"})
		default:
			p.enqueue(slot, 1, slot)
		}
	}
}

// start runs what waits, oldest slot first, as far as the policy lets it.
func (p *planner) start() {
	for _, run := range p.waiting {
		switch {
		case p.Overlap == OverlapSkip && p.running > 0:
			return
		case run.DueAt.After(p.now) || p.Unavailable:
			p.wakeAt(*run.DueAt)
			if p.Overlap == OverlapSkip {
				return
			}
		case p.Missed == MissedSkip && p.now.Sub(*run.DueAt) >= Grace:
			run.Outcome, run.Reason = Missed, outage
			p.record(run)
			p.Plan.Verdict = &run
		default:
			run.Outcome = Running
			p.running++
			p.record(run)
		}
	}
}

func (p *planner) wakeAt(t time.Time) {
	switch {
	case t.IsZero():
	case !t.After(p.now):
		p.Plan.Held = true
	case p.Plan.Wake.IsZero() || t.Before(p.Plan.Wake):
		p.Plan.Wake = t
	}
}

// Forgo returns the plan for a schedule that must not run what it has put off:
// the slots up to now are skipped, and what waits is cancelled.
func Forgo(s State, now time.Time, reason string) Plan {
	p := Plan{Cursor: s.Cursor}
	for _, run := range s.Open {
		if run.Outcome == Waiting {
			run.Outcome, run.Reason = Cancelled, reason
			p.Runs = append(p.Runs, run)
		}
	}
	if s.Calendar != nil && !s.Cursor.IsZero() && !s.Cursor.After(now) {
		if count := s.Calendar.Count(s.Cursor.Add(-time.Second), now); count > 0 {
			p.Runs = append(p.Runs, Run{Slot: s.Cursor, Count: count, Outcome: Skipped, Reason: reason})
		}
		p.Cursor = s.Calendar.Next(now)
	}
	return p
}
