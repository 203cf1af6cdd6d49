package scheduler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/scheduler/plan"
	"github.com/regent/regent/services/sessions"
)

// keptRecords is the length of a schedule's history.
const keptRecords = 1000

// planWriter gathers plans, and writes them with a statement for each table.
type planWriter struct {
	tx        *authority.Tx
	now       time.Time
	runs      []runRow
	schedules []progress
	recovered []string
}

type runRow struct {
	plan.Run
	ID         string `json:"id"`
	ScheduleID string `json:"schedule_id"`
	Number     int64  `json:"number"`
	Open       bool   `json:"open"`
}

// progress is what a plan changes in a schedule's row.
type progress struct {
	ID      string     `json:"id"`
	State   State      `json:"state"`
	Reason  string     `json:"reason"`
	Cursor  *time.Time `json:"cursor"`
	WakeAt  *time.Time `json:"wake_at"`
	HeldFor *string    `json:"held_for"`
	Records int64      `json:"records"`
}

func (w *planWriter) record(e *entry, p plan.Plan) {
	known := map[string]bool{}
	for _, run := range e.open {
		known[e.runID(run)] = true
	}
	for _, run := range p.Runs {
		id := e.runID(run)
		if !known[id] {
			e.Records++
		}
		w.runs = append(w.runs, runRow{run, id, e.ID, e.Records, run.Outcome.Open()})
	}
	w.schedules = append(w.schedules, progress{e.ID, e.State, e.Reason, nullable(p.Cursor), nullable(p.Wake), e.HeldFor, e.Records})
	switch run := p.Verdict; {
	case run == nil:
	case run.Succeeded():
		w.recovered = append(w.recovered, e.ID)
	default:
		runFailed.Alert(w.tx, inbox.Notice{Key: e.ID, Subject: string(e.Name), PersonID: e.PersonID,
			Message: fmt.Sprintf("A run of schedule %[1]s failed (%[2]s); `regent schedule history %[1]s` says more.", e.Name, run)})
	}
}

// write leaves nothing to do but the commit.
func (w *planWriter) write(ctx context.Context, s *sessions.Service) error {
	if len(w.runs) > 0 {
		w.tx.Queue(`INSERT INTO schedule_runs AS r (id, schedule_id, number, slot, attempt, count, outcome, exit_code, reason, due_at, open, inherited)
			SELECT id, schedule_id, number, slot, attempt, count, outcome, exit_code, coalesce(reason, ''), due_at, open, inherited IS TRUE
			FROM json_populate_recordset(NULL::schedule_runs, $1)
			ON CONFLICT (id) DO UPDATE SET outcome = excluded.outcome, reason = excluded.reason, open = excluded.open
			WHERE r.open AND excluded.outcome <> 'unknown' OR r.outcome = 'unknown'`, w.runs)
	}
	if slices.ContainsFunc(w.runs, func(r runRow) bool { return r.Outcome == plan.Unknown }) {
		if err := askAboutUnknown(ctx, w.tx); err != nil {
			return err
		}
	}
	if len(w.recovered) > 0 {
		runFailed.Clear(w.tx, w.recovered...)
	}
	if len(w.schedules) == 0 {
		return nil
	}
	dropped, err := authority.Values[string](ctx, w.tx, `WITH advanced AS (
			UPDATE schedules s SET state = p.state, reason = p.reason, cursor = p.cursor, wake_at = p.wake_at,
				held_for = p.held_for, records = p.records, planned_at = greatest(s.planned_at, $2)
			FROM json_populate_recordset(NULL::schedules, $1) p WHERE s.id = p.id RETURNING s.id, s.records)
		DELETE FROM schedule_runs WHERE id = ANY(ARRAY(SELECT old.id FROM advanced, LATERAL
			(SELECT id FROM schedule_runs WHERE schedule_id = advanced.id AND number <= records - $3 AND NOT open OFFSET 0) old))
		RETURNING id`, w.schedules, w.now, keptRecords)
	if err != nil || len(dropped) == 0 {
		return err
	}
	return s.Archive(ctx, w.tx, dropped...)
}
