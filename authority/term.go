package authority

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/regent/regent/authority/convoy"
	"github.com/regent/regent/cluster"
)

const (
	// markEvery is the window in which lost commits can go unnoticed.
	markEvery = 500 * time.Millisecond
	// markTimeout is how long a silent database keeps its leader. It is above
	// the pauses of a busy one.
	markTimeout = 5 * time.Second
	// markTries rides out a dropped connection, but not a database that is gone.
	markTries = 3
)

// Term is one leader's time in authority, and the only handle that can write.
type Term struct {
	db       *DB
	lease    *cluster.Lease
	database string
	accepted bool // a loss, at some time
	mark     atomic.Uint64
	briefs   convoy.Convoy[*Tx, bool]
	writes   atomic.Pointer[sync.RWMutex] // held by those begun since the last AwaitWrites
}

// Context ends with the term.
func (t *Term) Context() context.Context { return t.lease.Context() }

// Authority is what the term shows to brokers.
func (t *Term) Authority() cluster.Authority { return t.lease.Authority }

// Write runs fn in one fenced transaction, and commits it if fn returns nil.
// Use the context that fn is given, which carries the deadline.
func (t *Term) Write(ctx context.Context, fn func(context.Context, *Tx) error) error {
	// Waiting for a lock that AwaitWrites has swapped out would deadlock a write
	// that is made inside another.
	writes := t.writes.Load()
	for !writes.TryRLock() {
		writes = t.writes.Load()
	}
	defer writes.RUnlock()
	return t.write(ctx, t.db.pool, callTimeout, fn)
}

// AwaitWrites returns once every Write that began before it has ended. It holds
// up no later one.
func (t *Term) AwaitWrites() {
	earlier := t.writes.Swap(&sync.RWMutex{})
	earlier.Lock()
	defer earlier.Unlock()
}

func (t *Term) write(ctx context.Context, pool *pgxpool.Pool, timeout time.Duration, fn func(context.Context, *Tx) error) error {
	if t.Context().Err() != nil {
		return ErrFenced
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := t.db.transact(ctx, pool, func(ctx context.Context, tx *Tx) error {
		tx.term = t
		a := t.Authority()
		tx.Queue(`CALL regent_fence($1, $2, $3, $4)`, a.Generation.Counter, a.Generation.ID, a.Epoch, t.mark.Load())
		return fn(ctx, tx)
	})
	if errors.Is(err, ErrFenced) || errors.Is(err, ErrBehind) {
		t.lease.End(err)
	}
	return err
}

// keepMark raises the high-water mark until the term ends, and ends the term
// when it cannot. So a leader is always one that has just written.
func (t *Term) keepMark() {
	ctx := t.Context()
	for failures := 0; ; {
		select {
		case <-time.After(markEvery):
		case <-ctx.Done():
			return
		}
		began := time.Now()
		err := t.raiseMark(ctx)
		if err == nil {
			failures = 0
		} else if failures++; failures == markTries || time.Since(began) >= markTimeout {
			t.lease.End(err)
		}
	}
}

func (t *Term) raiseMark(ctx context.Context) error {
	var mark uint64
	err := t.write(ctx, t.db.control, markTimeout, func(ctx context.Context, tx *Tx) (err error) {
		mark, err = Value[uint64](ctx, tx, `UPDATE authority SET mark = mark + 1, marked_at = now() RETURNING mark`)
		return err
	})
	if err != nil {
		return err
	}
	t.mark.Store(mark)
	// Raft declines during a handover, and a Raft that is really lost ends the
	// lease by itself. Either way the next mark covers this one.
	_ = t.lease.Record(ctx, cluster.Mark{Database: t.database, Count: mark})
	return nil
}
