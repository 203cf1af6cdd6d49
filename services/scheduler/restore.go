package scheduler

import (
	"context"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/scheduler/plan"
)

// Activated keeps the slots between a backup and now from running twice.
//
// A schedule that names its machine needs nothing: a slot's ID is derived again,
// and that machine's journal knows whether it ran. Any other could now be placed
// elsewhere, so its slots are passed over.
func (s *Service) Activated(ctx context.Context, tx *authority.Tx) error {
	entries, err := lock(ctx, tx, `state = 'active' AND coalesce(launch ->> 'machine', '') = ''`)
	if err != nil {
		return err
	}
	l := ledger{tx: tx, now: time.Now()}
	for _, e := range entries {
		_ = e.parse() // the worker disables one that cannot be read
		p := plan.Forgo(e.state(), e.now(), "unknown: it may have run before the restore")
		e.HeldFor, p.Wake = nil, l.now
		l.record(e, p)
	}
	return l.write(ctx, s.Sessions)
}

// Replace pauses every schedule, with the runs that wait, and returns their names.
func Replace(ctx context.Context, tx *authority.Tx) ([]string, error) {
	tx.Queue(`UPDATE schedule_runs SET outcome = 'cancelled', reason = $1, open = false WHERE open AND outcome = 'waiting'`, paused)
	return authority.Values[string](ctx, tx, `WITH stopped AS (UPDATE schedules SET state = 'paused', reason = '', held_for = NULL, wake_at = now() WHERE state = 'active' RETURNING name)
		SELECT name FROM stopped ORDER BY name`)
}
