package scheduler

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler/plan"
	"github.com/regent/regent/services/sessions"
)

// Run is a record in a schedule's history. One that was dispatched shares its
// ID with its session.
type Run struct {
	ID string `json:"id"`
	plan.Run
	Manual     bool       `json:"manual"` // somebody asked for it
	StartedAt  *time.Time `json:"started_at,omitempty"`
	EndedAt    *time.Time `json:"ended_at,omitempty"`
	LatenessMS *int64     `json:"lateness_ms,omitempty"` // from DueAt to StartedAt
	Number     int64      `json:"-"`
}

const runColumns = `id, slot, attempt, count, outcome, exit_code, reason, due_at, inherited, started_at, ended_at, number,
	slot <> date_trunc('second', slot) AS manual, (extract(epoch FROM started_at - due_at) * 1000)::bigint AS lateness_ms`

type historyRequest struct {
	api.Page
	Name api.Name `param:"name" json:"-"`
}

func history(ctx context.Context, c *api.Call, in historyRequest) (api.List[Run], error) {
	before, err := in.Before()
	if err != nil {
		return api.List[Run]{}, err
	}
	id, err := authority.Value[string](ctx, c.DB, `SELECT id FROM schedules WHERE name = $1 AND ($2 = '' OR person_id = $2)`, in.Name, c.Caller.SeesOnly())
	if err != nil {
		return api.List[Run]{}, api.IfMissing(err, noSuchSchedule(in.Name))
	}
	runs, err := authority.All[Run](ctx, c.DB, `SELECT `+runColumns+` FROM schedule_runs WHERE schedule_id = $1 AND number < $2 ORDER BY number DESC LIMIT $3`, id, before, in.Fetch())
	return api.NewList(runs, in.Page, func(r Run) string { return strconv.FormatInt(r.Number, 10) }), err
}

func (s *Service) runNow(ctx context.Context, c *api.Change, in ref) (Run, error) {
	e, err := control(ctx, c, in.Name)
	if err != nil {
		return Run{}, err
	}
	at, err := s.check(ctx, c.Tx, e)
	switch {
	case err != nil:
		return Run{}, err
	case e.State == Disabled:
		return Run{}, api.Conflict("schedule %[1]s is disabled; first run `regent schedule resume %[1]s`", e.Name)
	case at.unavailable != "":
		return Run{}, api.Conflict("%s", at.unavailable)
	case len(e.open) >= plan.MaxOpen || e.Overlap == plan.OverlapSkip && e.has(plan.Waiting, plan.Running):
		return Run{}, api.Conflict("an earlier run has not ended; wait for it, or end it with `regent schedule cancel %s`", e.Name)
	}
	e.asked = true
	c.Tx.Wake(s.changed.Notify)
	if err := s.advance(ctx, c.Tx, []*entry{e}, time.Now().UTC()); err != nil {
		return Run{}, err
	}
	return authority.One[Run](ctx, c.Tx, `SELECT `+runColumns+` FROM schedule_runs WHERE schedule_id = $1 AND number = $2`, e.ID, e.Records)
}

type runRef struct {
	Name api.Name `param:"name" json:"-"`
	ID   api.Name `param:"id" json:"-"`
}

func (s *Service) cancel(ctx context.Context, c *api.Change, in runRef) (Run, error) {
	e, err := control(ctx, c, in.Name)
	if err != nil {
		return Run{}, err
	}
	for _, run := range e.open {
		if id := e.runID(run); id == string(in.ID) && run.Outcome == plan.Running {
			err = s.Sessions.Stop(ctx, c.Tx, id)
		}
	}
	if err != nil {
		return Run{}, err
	}
	c.Tx.Wake(s.changed.Notify)
	c.Tx.Queue(`UPDATE schedule_runs SET outcome = 'cancelled' WHERE schedule_id = $1 AND id = $2 AND outcome = 'waiting'`, e.ID, in.ID)
	run, err := authority.One[Run](ctx, c.Tx, `SELECT `+runColumns+` FROM schedule_runs WHERE schedule_id = $1 AND id = $2`, e.ID, in.ID)
	return run, api.IfMissing(err, api.NotFound("schedule %[1]s has no run %.64[2]q; `regent schedule history %[1]s` shows them", e.Name, in.ID))
}

// Follow is the sessions' hook, at a start and at an end. It locks no schedule:
// what follows from an end is for the next plan to decide.
func (s *Service) Follow(ctx context.Context, tx *authority.Tx, changed []sessions.Session) error {
	runs := make([]Run, len(changed))
	for i, session := range changed {
		runs[i] = Run{ID: session.ID, StartedAt: session.StartedAt, EndedAt: session.EndedAt}
		runs[i].Outcome, runs[i].ExitCode, runs[i].Reason = outcomeOf(session), session.ExitCode, session.Error
	}
	outcomes, err := authority.Values[plan.Outcome](ctx, tx, `UPDATE schedule_runs r
		SET outcome = s.outcome, exit_code = s.exit_code, reason = coalesce(s.reason, ''), started_at = coalesce(r.started_at, s.started_at), ended_at = s.ended_at
		FROM json_populate_recordset(NULL::schedule_runs, $1) s WHERE r.id = s.id AND r.outcome = 'running' RETURNING r.outcome`, runs)
	if slices.ContainsFunc(outcomes, func(o plan.Outcome) bool { return !o.Open() }) {
		tx.Wake(s.changed.Notify)
	}
	return err
}

func outcomeOf(session sessions.Session) plan.Outcome {
	switch {
	case !session.State.Final():
		return plan.Running
	case session.StopRequestedAt != nil:
		return plan.Cancelled
	case session.State == link.Exited:
		return plan.Ran
	case session.Error == sessions.TooLate:
		return plan.Missed
	}
	return plan.Failed
}
