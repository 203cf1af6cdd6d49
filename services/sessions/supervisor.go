package sessions

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/machines"
)

const (
	retryMachine = 500 * time.Millisecond
	// sweepEvery catches a commit that landed after its connection was given up
	// on, and so woke nobody.
	sweepEvery = 30 * time.Second
)

// Workers returns what the leader runs for sessions.
func (s *Service) Workers() []authority.Worker {
	return []authority.Worker{
		{Name: "supervisor", Pass: s.supervise},
		{Name: "session sweep", Every: sweepEvery, Pass: s.sweep},
	}
}

// supervise attends to every linked machine for the whole term.
func (s *Service) supervise(ctx context.Context, term *authority.Term) error {
	s.Links.Each(ctx, func(ctx context.Context, l *machines.Link) {
		for {
			group, attending := errgroup.WithContext(ctx)
			group.Go(func() error { return s.collect(attending, term, l) })
			group.Go(func() error { return s.dispatch(attending, term, l) })
			err := group.Wait()
			select {
			case <-time.After(retryMachine):
				s.Log.Warn("cannot supervise a machine", "who", l.Machine.Name, "error", err)
			case <-ctx.Done():
				return
			}
		}
	})
	return nil
}

func (s *Service) sweep(ctx context.Context, _ *authority.Term) error {
	ids, err := authority.Values[string](ctx, s.DB, `SELECT DISTINCT machine_id FROM sessions WHERE outstanding`)
	for _, id := range ids {
		s.waker(id).Notify()
	}
	return err
}

func (s *Service) waker(machineID string) *cluster.Signal {
	signal, _ := s.wakers.LoadOrStore(machineID, &cluster.Signal{})
	return signal.(*cluster.Signal)
}
