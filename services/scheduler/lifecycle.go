package scheduler

import (
	"context"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler/plan"
)

// pause leaves the cursor where it is, so that resume can count what was skipped.
func (s *Service) pause(ctx context.Context, c *api.Change, in ref) (Schedule, error) {
	e, err := control(ctx, c, in.Name)
	if err != nil {
		return Schedule{}, err
	}
	p := plan.Forgo(e.state(), e.now(), e.whyIdle(paused))
	e.State = Paused
	scheduleDisabled.Clear(c.Tx, e.ID)
	return s.replan(ctx, c, e, p)
}

func (s *Service) resume(ctx context.Context, c *api.Change, in ref) (Schedule, error) {
	e, err := control(ctx, c, in.Name)
	if err != nil {
		return Schedule{}, err
	} else if e.State == Active {
		return readOne(ctx, c.Tx, c.Caller, e.Name)
	}
	if _, err := s.check(ctx, c.Tx, e); err != nil {
		return Schedule{}, err
	}
	p := plan.Forgo(e.state(), e.now(), e.whyIdle(paused))
	e.State = Active
	scheduleDisabled.Clear(c.Tx, e.ID)
	return s.replan(ctx, c, e, p)
}

// rewind gives back the slots that a clock used up while it was set ahead. Only
// a person can know which clock was right, so nothing does this unasked.
func (s *Service) rewind(ctx context.Context, c *api.Change, in ref) (Schedule, error) {
	e, err := control(ctx, c, in.Name)
	if err != nil {
		return Schedule{}, err
	} else if err := e.parse(); err != nil {
		return Schedule{}, err
	}
	switch {
	case !e.ahead():
		return Schedule{}, api.Conflict("schedule %s is not ahead of the leader's clock, so there is nothing to rewind", e.Name)
	case len(e.open) > 0:
		return Schedule{}, api.Conflict("a run has not ended; wait for it, or end it with `regent schedule cancel %s`", e.Name)
	}
	now := time.Now()
	c.Tx.Queue(`UPDATE schedules SET planned_at = $2, rewinds = rewinds + 1 WHERE id = $1`, e.ID, now)
	return s.replan(ctx, c, e, plan.Plan{Cursor: e.calendar.Next(now)})
}

const paused = "the schedule was paused"

// whyIdle explains slots that have been put off.
func (e *entry) whyIdle(otherwise string) string {
	switch {
	case e.State == Paused:
		return paused
	case e.Reason != "":
		return e.Reason
	}
	return otherwise
}

// check returns the problem for which a pass would disable the schedule.
func (s *Service) check(ctx context.Context, tx *authority.Tx, e *entry) (place, error) {
	if err := e.parse(); err != nil {
		return place{}, err
	}
	if _, err := s.openEnv(e); err != nil {
		return place{}, err
	}
	return s.place(ctx, tx, e)
}

// replan writes a person's change, and has the worker plan afresh from it.
func (s *Service) replan(ctx context.Context, c *api.Change, e *entry, p plan.Plan) (Schedule, error) {
	w := planWriter{tx: c.Tx, now: time.Now()}
	if e.HeldFor, p.Wake = nil, w.now; e.State != Disabled {
		e.Reason = ""
	}
	w.record(e, p)
	if err := w.write(ctx, s.Sessions); err != nil {
		return Schedule{}, err
	}
	c.Tx.Wake(s.changed.Notify)
	return readOne(ctx, c.Tx, c.Caller, e.Name)
}

// delete leaves the sessions of its runs as they are.
func (s *Service) delete(ctx context.Context, c *api.Change, in ref) (Schedule, error) {
	e, err := control(ctx, c, in.Name)
	if err != nil {
		return Schedule{}, err
	}
	last, err := readOne(ctx, c.Tx, c.Caller, e.Name)
	last.NextRuns = nil
	runFailed.Clear(c.Tx, e.ID)
	scheduleDisabled.Clear(c.Tx, e.ID)
	c.Tx.Queue(`DELETE FROM schedule_runs WHERE schedule_id = $1`, e.ID) // before its key is locked; see lock
	c.Tx.Queue(`DELETE FROM schedules WHERE id = $1`, e.ID)
	return last, err
}
