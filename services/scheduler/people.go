package scheduler

import (
	"context"

	"github.com/regent/regent/authority"
)

// AwaitPass is the hook on narrowing a person's access. It waits for a pass that
// is starting their runs, and a later pass sees what is left to them.
func AwaitPass(_ context.Context, tx *authority.Tx, personID string) error {
	tx.Queue(`SELECT FROM schedules WHERE person_id = $1 ORDER BY id FOR UPDATE`, personID)
	return nil
}

// Dismiss is the hook on removing a person. It disables their schedules, and
// waits for a pass that is starting their runs.
func Dismiss(ctx context.Context, tx *authority.Tx, personID string) error {
	const reason = "the schedule's person was removed"
	ids, err := authority.Values[string](ctx, tx, `UPDATE schedules SET state = 'disabled', reason = $2, wake_at = NULL, held_for = NULL
		WHERE id IN (SELECT id FROM schedules WHERE person_id = $1 ORDER BY id FOR NO KEY UPDATE) RETURNING id`, personID, reason)
	tx.Queue(`UPDATE schedule_runs SET outcome = 'cancelled', reason = $2, open = false WHERE schedule_id = ANY($1) AND open AND outcome = 'waiting'`, ids, reason)
	runFailed.Clear(tx, ids...)
	scheduleDisabled.Clear(tx, ids...)
	return err
}
