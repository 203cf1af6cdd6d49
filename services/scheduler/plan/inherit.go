package plan

import (
	"time"

	"github.com/regent/regent/services/scheduler/calendar"
)

// InDoubt is the reason given for what a lost cluster may have started.
const InDoubt = "it may have run before the restore"

func unknown(slot time.Time, attempt int, due time.Time) Run {
	return Run{Slot: slot, Attempt: attempt, Count: 1, Outcome: Unknown, Reason: InDoubt, DueAt: &due, Inherited: true}
}

// Inherit returns the plan for a schedule from a backup, whose slots up to now
// may have run. Those that any policy could still run are unknown, and the
// earlier ones are skipped.
func Inherit(s State, now time.Time) Plan {
	p := Plan{Cursor: s.Cursor}
	if s.Paused || s.Calendar == nil || s.Cursor.IsZero() || s.Cursor.After(now) {
		return p
	}
	after := s.Cursor.Add(-time.Second)
	slots := calendar.Latest(s.Calendar, after, now, MaxCatchUp)
	if count := s.Calendar.Count(after, now) - int64(len(slots)); count > 0 {
		p.Runs = append(p.Runs, Run{Slot: s.Cursor, Count: count, Outcome: Skipped, Reason: InDoubt})
	}
	for _, slot := range slots {
		p.Runs = append(p.Runs, unknown(slot, 1, slot))
	}
	p.Cursor = s.Calendar.Next(now)
	return p
}
