package audit

import (
	"context"
	"time"

	"github.com/regent/regent/authority"
)

// DefaultDays outlasts a yearly review.
const DefaultDays = 400

// Pruner forgets records that are more than so many days old, or none if that is
// zero. It records that first, so a gap in the log always has its explanation.
func Pruner(db *authority.DB, main string, days uint16) authority.Worker {
	return authority.Worker{Name: "audit retention", Every: 24 * time.Hour, Pass: func(ctx context.Context, term *authority.Term) error {
		before, err := authority.Values[time.Time](ctx, db, `SELECT before FROM date_trunc('day', now() - make_interval(days => $1), 'UTC') before
			WHERE $1 > 0 AND before > (SELECT min(at) FROM audit)`, days)
		if len(before) == 0 {
			return err
		}
		err = term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
			tx.Audit(authority.Entry{Actor: "main " + main, Action: "audit.prune", Subject: "before " + before[0].Format(time.DateOnly)})
			return nil
		})
		if err == nil {
			err = term.Prune(ctx, "audit", `at < $1`, before[0])
		}
		return err
	}}
}
