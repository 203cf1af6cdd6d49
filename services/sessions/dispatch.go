package sessions

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
)

const (
	dispatchBatch = 64 // bounds memory, at up to 1 MiB a session
	// concurrentOrders keeps a burst of launches from swamping a small machine.
	concurrentOrders = 4
	stopGraceSeconds = 10
)

// order is what a broker has yet to do about one session.
type order struct {
	ID      string
	Command []string
	Dir     string
	Env     []byte
	Stop    bool
}

// dispatch sends a machine its outstanding orders, and then each new one.
func (s *Service) dispatch(ctx context.Context, term *authority.Term, l *machines.Link) error {
	// Orders are marked with the round that sent them. Those of any other round
	// may have been lost, and are sent again.
	round := api.NewID()
	for {
		woken := s.waker(l.Machine.ID).Changed()
		var orders []order
		// Writing the rows also settles them: a commit that was visible but not
		// yet safe on a standby is safe once this one is acknowledged.
		err := term.Write(ctx, func(ctx context.Context, tx *authority.Tx) (err error) {
			orders, err = authority.All[order](ctx, tx, `UPDATE sessions SET sent_in = $2
				WHERE id IN (SELECT id FROM sessions WHERE machine_id = $1 AND outstanding AND sent_in IS DISTINCT FROM $2 ORDER BY serial LIMIT $3)
				RETURNING id, command, dir, env, stop_requested_at IS NOT NULL AS stop`, l.Machine.ID, round, dispatchBatch)
			return err
		})
		if err != nil {
			return err
		}
		var sending errgroup.Group
		sending.SetLimit(concurrentOrders)
		for _, o := range orders {
			sending.Go(func() error { return s.send(ctx, term, l, o) })
		}
		if err := sending.Wait(); err != nil {
			return err
		}
		if len(orders) == dispatchBatch {
			continue
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Service) send(ctx context.Context, term *authority.Term, l *machines.Link, o order) error {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	if o.Stop {
		_, err := link.Stop.Call(ctx, l.Conn, machines.AuthorityOf(term), link.StopRequest{ID: o.ID, GraceSeconds: stopGraceSeconds})
		return err
	}
	env, err := s.openEnv(o.ID, o.Env)
	if err != nil {
		return fmt.Errorf("open the environment of session %s: %w", o.ID, err)
	}
	_, err = link.Launch.Call(ctx, l.Conn, machines.AuthorityOf(term), link.Session{ID: o.ID, Command: o.Command, Dir: o.Dir, Env: env})
	return err
}
