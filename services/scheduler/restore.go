package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/scheduler/plan"
)

// Activated keeps what was due between a backup and now from running twice. The
// lost cluster may have started it on any machine, whatever the backup says of
// the schedule, so it is unknown: see Settle.
func (s *Service) Activated(ctx context.Context, tx *authority.Tx) error {
	tx.Queue(`DELETE FROM journals_read`)
	tx.Queue(`UPDATE schedule_runs SET outcome = 'unknown', reason = $1, open = false WHERE open AND outcome = 'waiting'`, plan.InDoubt)
	tx.Queue(`UPDATE schedule_runs SET inherited = open OR outcome = 'unknown' WHERE inherited OR open OR outcome = 'unknown'`)
	entries, err := lock(ctx, tx, `state = 'active'`)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(entries, batchSize) {
		w := planWriter{tx: tx, now: time.Now()}
		for _, e := range batch {
			_ = e.parse() // the worker disables one that cannot be read
			p := plan.Inherit(e.state(), e.now())
			e.HeldFor, e.Reason, p.Wake = nil, "", w.now
			w.record(e, p)
		}
		if err := w.write(ctx, s.Sessions); err != nil {
			return err
		}
	}
	return askAboutUnknown(ctx, tx)
}

// PauseAgain pauses a schedule that was paused or deleted after a backup.
func PauseAgain(ctx context.Context, tx *authority.Tx, id string) error {
	_, err := pauseRestored(ctx, tx, `id = $1`, id)
	return err
}

// Replace pauses every schedule, and returns their names.
func Replace(ctx context.Context, tx *authority.Tx) ([]string, error) {
	return pauseRestored(ctx, tx, `true`)
}

func pauseRestored(ctx context.Context, tx *authority.Tx, where string, args ...any) ([]string, error) {
	return authority.Values[string](ctx, tx, `WITH cancelled AS (
			UPDATE schedule_runs SET outcome = 'cancelled', reason = '`+paused+`', open = false
			WHERE open AND outcome = 'waiting' AND schedule_id IN (SELECT id FROM schedules WHERE `+where+`)
		), stopped AS (UPDATE schedules SET state = 'paused', reason = '', held_for = NULL, wake_at = now() WHERE state = 'active' AND `+where+` RETURNING name)
		SELECT name FROM stopped ORDER BY name`, args...)
}
