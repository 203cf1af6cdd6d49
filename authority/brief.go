package authority

import (
	"context"
	"errors"
)

// opening counts the statements that begin each of a term's transactions: BEGIN
// and the fence.
const opening = 2

// WriteBrief is Write for one of many small changes, and does not end with ctx.
// If fn only queues statements, they may share a transaction with those of other
// calls, which spreads the cost of the fence and the commit. Should anything in it
// fail, each is sent again by itself, so no call sees another's error.
func (t *Term) WriteBrief(ctx context.Context, fn func(context.Context, *Tx) error) error {
	return t.Write(context.WithoutCancel(ctx), func(ctx context.Context, tx *Tx) error {
		tx.brief = true
		return fn(ctx, tx)
	})
}

// commitBrief commits a transaction that has sent nothing yet.
func (tx *Tx) commitBrief(ctx context.Context) error {
	accompanied, err := tx.term.briefs.Ride(tx, func(briefs []*Tx) (bool, error) {
		if len(briefs) == 1 {
			return false, tx.commit(ctx)
		}
		return true, tx.term.write(context.WithoutCancel(ctx), tx.pool, callTimeout, func(_ context.Context, shared *Tx) error {
			// One that has to wait for a row must not hold up the rest, nor hold
			// their locks until a deadlock is broken at some other write's cost.
			shared.Queue(`SET LOCAL lock_timeout = '10ms'`)
			for _, brief := range briefs {
				for _, statement := range brief.queued.QueuedQueries[opening:] {
					shared.Queue(statement.SQL, statement.Arguments...) // a copy, since pgx spoils one that it fails to prepare
				}
				shared.entries = append(shared.entries, brief.entries...)
			}
			return nil
		})
	})
	if accompanied && err != nil && !errors.Is(err, ErrUnknown) {
		return tx.commit(ctx)
	}
	tx.acknowledged = err == nil
	return err
}
