package authority

import (
	"context"
	"fmt"
	"time"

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

// pass is what a term shows to the fence.
type pass struct {
	mark uint64
	text string // as the authority table's column has it, until the mark rises
}

func (t *Term) noteMark(mark uint64) {
	a := t.Authority()
	t.pass.Store(&pass{mark, fmt.Sprintf("%d/%s/%d %d", a.Generation.Counter, a.Generation.ID, a.Epoch, mark)})
}

// keepMark raises the high-water mark until the term ends, and ends the term
// when it cannot. So a leader is always one that has just written.
func (t *Term) keepMark() {
	ctx := t.Context()
	for failures := 0; cluster.Sleep(ctx, untilMark()); {
		began := time.Now()
		err := t.raiseMark(ctx)
		if err == nil {
			failures = 0
		} else if failures++; failures == markTries || time.Since(began) >= markTimeout {
			t.lease.End(err)
		}
	}
}

// untilMark keeps marks off the whole second. Schedules' slots fall there, and their
// commits would wait for a mark's syncs, in PostgreSQL and in every main's Raft log.
func untilMark() time.Duration {
	return markEvery - time.Duration(time.Now().Add(markEvery/2).UnixNano())%markEvery
}

func (t *Term) raiseMark(ctx context.Context) error {
	var mark uint64
	err := t.write(ctx, t.db.control, markTimeout, func(ctx context.Context, tx *Tx) (err error) {
		mark, err = Value[uint64](ctx, tx, `UPDATE authority SET mark = mark + 1, marked_at = now() RETURNING mark`)
		if err == nil && mark <= t.pass.Load().mark { // the row was put back since the fence read it
			return ErrBehind
		}
		return err
	})
	if err != nil {
		return err
	}
	t.noteMark(mark)
	// Raft declines during a handover, and a Raft that is really lost ends the
	// lease by itself. Either way the next mark covers this one.
	_ = t.lease.Record(ctx, cluster.Mark{Database: t.database, Count: mark})
	return nil
}
