package authority

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/regent/regent/authority/convoy"
	"github.com/regent/regent/cluster"
)

const pruneBatch = 2000 // a takeover waits for this transaction

// Term is one leader's time in authority, and the only handle that can write.
type Term struct {
	db       *DB
	lease    *cluster.Lease
	database string
	accepted bool // a loss, at some time
	pass     atomic.Pointer[pass]
	briefs   convoy.Convoy[*Tx, bool]
	writes   underWay
}

// Context ends with the term.
func (t *Term) Context() context.Context { return t.lease.Context() }

// Authority is what the term shows to brokers.
func (t *Term) Authority() cluster.Authority { return t.lease.Authority }

// Rewound reports whether a restore or an accepted loss lies in the database's
// past, so that machines may know of work that it does not.
func (t *Term) Rewound() bool { return t.accepted || t.Authority().Generation.Counter > 1 }

// Write runs fn in one fenced transaction, and commits it if fn returns nil.
// Use the context that fn is given, which carries the deadline.
func (t *Term) Write(ctx context.Context, fn func(context.Context, *Tx) error) error {
	defer t.writes.begin().Done()
	return t.write(ctx, t.db.pool, callTimeout, fn)
}

// Exec is Write for one statement.
func (t *Term) Exec(ctx context.Context, sql string, args ...any) error {
	return t.Write(ctx, func(_ context.Context, tx *Tx) error {
		tx.Queue(sql, args...)
		return nil
	})
}

// Prune deletes the rows of a table that match a condition, a batch at a time.
// It passes over those that another write holds.
func (t *Term) Prune(ctx context.Context, table, condition string, args ...any) (err error) {
	sql := fmt.Sprintf(`WITH gone AS (DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(SELECT ctid FROM %[1]s WHERE %[2]s LIMIT %[3]d FOR UPDATE SKIP LOCKED)) RETURNING 1)
		SELECT count(*) FROM gone`, table, condition, pruneBatch)
	for pruned := pruneBatch; pruned == pruneBatch && err == nil; {
		err = t.Write(ctx, func(ctx context.Context, tx *Tx) (err error) {
			pruned, err = Value[int](ctx, tx, sql, args...)
			return err
		})
	}
	return err
}

// AwaitWrites returns once every Write that began before it has ended. It holds
// up no later one.
func (t *Term) AwaitWrites() { t.writes.await() }

func (t *Term) write(ctx context.Context, pool *pgxpool.Pool, timeout time.Duration, fn func(context.Context, *Tx) error) error {
	if t.Context().Err() != nil {
		return ErrFenced
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := t.db.transact(ctx, pool, func(ctx context.Context, tx *Tx) error {
		tx.term = t
		tx.Queue(`CALL regent_fence($1)`, t.pass.Load().text)
		return fn(ctx, tx)
	})
	if errors.Is(err, ErrFenced) || errors.Is(err, ErrBehind) {
		t.lease.End(err)
	}
	return err
}
