package sessions

import (
	"context"
	"sync"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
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
		{Name: "supervisor", Urgent: true, Pass: s.supervise},
		{Name: "session sweep", Every: sweepEvery, Pass: s.sweep},
		{Name: "restarts", Every: retryMachine, Pass: s.restart},
		{Name: "session archive", Every: time.Hour, Pass: s.expire},
	}
}

// supervise attends to every linked machine for the whole term.
func (s *Service) supervise(ctx context.Context, term *authority.Term) error {
	s.Links.Each(ctx, func(ctx context.Context, l *machines.Link) {
		s.persist(ctx, l, func() error { return s.attend(ctx, term, l) })
	})
	return nil
}

// persist repeats work, which returns only when it fails, until ctx ends.
func (s *Service) persist(ctx context.Context, l *machines.Link, work func() error) {
	for {
		err := work()
		select {
		case <-time.After(retryMachine):
			s.Log.Warn("cannot supervise a machine", "who", l.Machine.Name, "error", err)
		case <-ctx.Done():
			return
		}
	}
}

// attend shows a broker what is on record of it, and then keeps the two in
// step. A machine with nothing new costs this one query.
func (s *Service) attend(ctx context.Context, term *authority.Term, l *machines.Link) error {
	woken := s.desk(l.Machine.ID).Changed()
	record, err := authority.One[struct {
		link.Following
		Outstanding bool
	}](ctx, s.DB, `SELECT (SELECT coalesce(max(committed), 0) FROM spools WHERE machine_id = $1) AS committed,
		(SELECT json_agg(json_build_object('id', id, 'attempt', attempt, 'state', state)) FROM sessions WHERE machine_id = $1 AND ended_at IS NULL) AS unfinished,
		EXISTS (SELECT FROM sessions WHERE machine_id = $1 AND outstanding) AS outstanding`, l.Machine.ID)
	if err != nil {
		return err
	}
	if record.Outstanding {
		s.desk(l.Machine.ID).Notify()
	}
	var dispatching sync.WaitGroup
	defer dispatching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// An order that keeps failing must not cut off the news of other sessions.
	dispatching.Go(func() {
		s.persist(ctx, l, func() error {
			err := s.dispatch(ctx, term, l, woken)
			s.desk(l.Machine.ID).Notify() // which closes woken, so the next round starts at once
			return err
		})
	})
	return s.collect(ctx, term, l, record.Following)
}

func (s *Service) sweep(ctx context.Context, _ *authority.Term) error {
	ids, err := authority.Values[string](ctx, s.DB, `SELECT DISTINCT machine_id FROM sessions WHERE outstanding`)
	s.backoffs.Notify()
	for _, id := range ids {
		s.desk(id).Notify()
	}
	return err
}

// wake has the machines' dispatchers look for orders once tx has ended.
func (s *Service) wake(tx *authority.Tx, machineIDs ...string) {
	for _, id := range machineIDs {
		tx.Wake(s.desk(id).Notify)
	}
}

// desk is where one machine's dispatcher is found.
type desk struct {
	cluster.Signal
	express chan order // is read only while the dispatcher is idle
}

func (s *Service) desk(machineID string) *desk {
	d, ok := s.desks.Load(machineID)
	if !ok {
		d, _ = s.desks.LoadOrStore(machineID, &desk{express: make(chan order)})
	}
	return d.(*desk)
}
