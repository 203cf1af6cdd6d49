package authority

import (
	"context"
	"errors"
	"time"

	"github.com/regent/regent/cluster"
)

// Standing is what a database shows of the cluster that has been using it.
type Standing struct {
	Generation uint64 `json:"generation"`
	Epoch      uint64 `json:"epoch"`
	Behind     bool   `json:"behind"` // it lacks commits that the asking main knows of
	Led        bool   `json:"led"`    // a leader is writing to it now
}

// Standing watches the database for as long as a leader takes to show itself.
func (db *DB) Standing(ctx context.Context, clusterID string, mark cluster.Mark) (Standing, error) {
	before, err := db.inspectPatiently(ctx)
	if err == nil {
		err = before.check(clusterID, mark)
	}
	behind := errors.Is(err, ErrBehind)
	if err != nil && !behind {
		return Standing{}, err
	}
	cluster.Sleep(ctx, 2*markEvery+100*time.Millisecond)
	s, err := One[Standing](ctx, db, `SELECT generation, epoch, mark > $1 AS led FROM authority`, before.Mark)
	s.Behind = behind
	return s, err
}

// Supersede fences out every leader of an earlier generation, in one transaction
// with fn, which runs once none of them can write. It returns the stored authority.
func (db *DB) Supersede(ctx context.Context, g cluster.Generation, fn func(context.Context, *Tx) error) (a cluster.Authority, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	a.Generation = g
	err := db.transact(ctx, db.control, func(ctx context.Context, tx *Tx) (err error) {
		if a.Epoch, err = Value[cluster.Epoch](ctx, tx, `SELECT epoch FROM regent_take_over($1, $2, (SELECT epoch FROM authority), 0)`, g.Counter, g.ID); err != nil {
			return err
		}
		tx.term = &Term{lease: &cluster.Lease{Authority: a}}
		return fn(ctx, tx)
	})
	return a, err
}
