package scheduler

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler/calendar"
	"github.com/regent/regent/services/scheduler/plan"
)

// entry is a schedule's row, and its open runs once it is locked.
type entry struct {
	Schedule
	ID        string
	PersonID  string
	Launch    []byte
	Env       []byte
	Cursor    *time.Time
	PlannedAt time.Time
	WakeAt    *time.Time
	HeldFor   *string
	Rewinds   int
	Records   int64

	calendar calendar.Calendar
	open     []plan.Run
	asked    bool
}

// lock returns the chosen schedules. Every change to a schedule, or to a run
// that has no session at work, begins with this.
//
// It leaves the key free. Recording a run's start and end in one transaction
// checks that key with the session locked, and cancel locks in the other order.
func lock(ctx context.Context, tx *authority.Tx, where string, args ...any) ([]*entry, error) {
	rows, err := authority.All[entry](ctx, tx, `SELECT * FROM schedules WHERE `+where+` ORDER BY id FOR NO KEY UPDATE`, args...)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	entries, ids, byID := make([]*entry, len(rows)), make([]string, len(rows)), map[string]*entry{}
	for i := range rows {
		e := &rows[i]
		entries[i], ids[i], byID[e.ID] = e, e.ID, e
	}
	runs, err := authority.All[struct {
		plan.Run
		ScheduleID string
	}](ctx, tx, `SELECT schedule_id, slot, attempt, count, outcome, exit_code, reason, due_at, inherited FROM schedule_runs WHERE open AND schedule_id = ANY($1)`, ids)
	for _, run := range runs {
		e := byID[run.ScheduleID]
		e.open = append(e.open, run.Run)
	}
	return entries, err
}

// control locks a schedule that the caller may change.
func control(ctx context.Context, c *api.Change, name api.Name) (*entry, error) {
	entries, err := lock(ctx, c.Tx, `name = $1`, name)
	switch {
	case err != nil:
		return nil, err
	case len(entries) == 0:
		return nil, noSuchSchedule(name)
	case !c.Caller.Controls(entries[0].PersonID):
		return nil, api.Hidden("%s", noSuchSchedule(name))
	}
	c.Subject = string(name)
	_ = entries[0].parse() // one that cannot be read can still be mended, paused or deleted
	return entries[0], nil
}

// parse reads what the row holds as text.
func (e *entry) parse() (err error) {
	unreadable := json.Unmarshal(e.Launch, &e.Session)
	if e.calendar, _, err = parseCalendar(e.Cron, e.Timezone); err == nil && unreadable != nil {
		return api.Invalid("its session cannot be read; set it again")
	}
	return err
}

// now never goes back, although clocks do.
func (e *entry) now() time.Time { return later(time.Now().UTC(), e.PlannedAt) }

func (e *entry) state() plan.State {
	s := plan.State{Policy: e.Policy, Calendar: e.calendar, Paused: e.State != Active, Open: e.open, Asked: e.asked}
	if e.Cursor != nil {
		s.Cursor = *e.Cursor
	}
	return s
}

func (e *entry) has(outcomes ...plan.Outcome) bool {
	return slices.ContainsFunc(e.open, func(r plan.Run) bool { return slices.Contains(outcomes, r.Outcome) })
}

// runID changes with a rewind, after which a slot is wanted a second time.
func (e *entry) runID(run plan.Run) string { return run.IDIn(fmt.Sprint(e.ID, " ", e.Rewinds)) }

// ahead reports whether some leader's clock has been well past this main's.
func (e *entry) ahead() bool { return time.Until(e.PlannedAt) > plan.Grace }

func (e *entry) envBinding() string { return "schedules.env " + e.ID }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func nullable(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}
