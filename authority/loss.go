package authority

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/regent/regent/cluster"
)

// lossLeap is how far an accepted copy's mark is put past the recorded one. The
// copy that has the lost commits may be a few marks past that itself, and must
// be the one that is behind if it ever comes back.
const lossLeap = 1 << 20

// errPreviewed rolls a preview back.
var errPreviewed = errors.New("only a preview")

// errNoLoss means that the database has all that Raft has recorded.
const errNoLoss = cluster.Refusal("the database is not behind, so there is no loss to accept")

// Loss is the gap between a database's mark and Raft's.
type Loss struct {
	Found    uint64 `json:"found"`
	Recorded uint64 `json:"recorded"`
}

// Repair makes a database that has lost commits safe to go on with.
type Repair func(context.Context, *Tx, Loss) error

// acceptance asks the keeper's own goroutine for an epoch, since only it begins any.
type acceptance struct {
	loss   Loss
	repair Repair
	done   chan error
}

// PreviewLoss runs repair as AcceptLoss would, and rolls it back.
func (k *Keeper) PreviewLoss(ctx context.Context, repair Repair) error {
	if err := k.held(); err != nil {
		return err
	}
	err := k.mend(ctx, k.node.Mark(), func(ctx context.Context, tx *Tx, loss Loss) error {
		tx.offline(k.node.Roster().Generation)
		if err := k.schema.catchUp(ctx, tx); err != nil {
			return err
		}
		return cmp.Or(repair(ctx, tx, loss), tx.flush(ctx), errPreviewed)
	})
	if errors.Is(err, errPreviewed) {
		return nil
	}
	return err
}

// AcceptLoss makes the database as it is the cluster's history, provided that
// the loss is still the one that was previewed. Takeover, repair and the new mark
// are one transaction, so no leader ever acts on an unrepaired database.
func (k *Keeper) AcceptLoss(ctx context.Context, loss Loss, repair Repair) error {
	if s, err := k.db.inspect(ctx); err == nil && s.Accepted == loss.Recorded && s.Accepted > 0 && s.Mark >= k.node.Mark().Count {
		return nil // a repeat, whose first reply was lost
	}
	if err := k.held(); err != nil {
		return err
	}
	a := acceptance{loss, repair, make(chan error, 1)}
	waiting, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	select {
	case k.acceptances <- a:
		return <-a.done
	case <-waiting.Done():
		return ErrNoLeader
	}
}

// held refuses unless no main can lead, and this one would if it could.
func (k *Keeper) held() error {
	if _, ok := k.node.Leader(); ok {
		return errNoLoss
	} else if !k.node.Elected() {
		return fmt.Errorf("%w: this one is not elected", ErrNoLeader)
	}
	return nil
}

func (k *Keeper) accept(ctx context.Context, a acceptance) error {
	lease, err := k.node.Begin(ctx)
	if err != nil {
		return err
	}
	defer lease.End(nil)
	mark := cluster.Mark{Database: lease.Mark.Database, Count: lease.Mark.Count + lossLeap}
	err = k.mend(lease.Context(), lease.Mark, func(ctx context.Context, tx *Tx, loss Loss) error {
		if loss != a.loss {
			return cluster.Refusal("the database has changed since the preview; run the command again")
		}
		tx.term = &Term{lease: lease}
		tx.Queue(`SELECT regent_take_over($1, $2, $3, $4)`, lease.Authority.Generation.Counter, lease.Authority.Generation.ID, lease.Authority.Epoch, loss.Found)
		if err := k.schema.catchUp(ctx, tx); err != nil {
			return err
		}
		tx.Queue(`UPDATE authority SET mark = $1, accepted = $2`, mark.Count, loss.Recorded)
		return a.repair(ctx, tx, loss)
	})
	if err != nil {
		return err
	}
	k.log.Warn("lost commits were accepted", "found", a.loss.Found, "recorded", a.loss.Recorded)
	_ = lease.Record(ctx, mark) // failing that, the next leader's first mark does it
	return nil
}

// mend runs fn in a transaction, if this cluster's database is behind mark.
func (k *Keeper) mend(ctx context.Context, mark cluster.Mark, fn Repair) error {
	ctx, cancel := context.WithTimeout(ctx, migrationTimeout)
	defer cancel()
	return k.db.transact(ctx, k.db.control, func(ctx context.Context, tx *Tx) error {
		s, err := readStored(ctx, tx)
		if err == nil {
			err = k.schema.check(s, k.node.Roster().Cluster, cluster.Mark{Database: mark.Database})
		}
		switch {
		case errors.Is(err, ErrForeign), errors.Is(err, errTooOld):
			return cluster.Refusal(err.Error())
		case err != nil:
			return err
		case s.Mark >= mark.Count:
			return errNoLoss
		}
		return fn(ctx, tx, Loss{s.Mark, mark.Count})
	})
}
