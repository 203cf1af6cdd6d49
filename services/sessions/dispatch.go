package sessions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/vault"
)

const (
	dispatchBatch = 64 // bounds memory, at up to 1 MiB a session
	// concurrentOrders keeps a burst of launches from swamping a small machine.
	concurrentOrders = 4
)

// order is what a broker has yet to do about one session.
type order struct {
	ID               string
	Attempt          int
	Project          api.Name
	Command          []string
	Dir              string
	Env              []byte
	GraceSeconds     int
	TimeLimitSeconds int
	StartedAt        *time.Time
	Stop, Forget     bool
	Late             bool
	Worktree
	Coding
}

// dispatch sends a machine its outstanding orders whenever it is woken.
func (s *Service) dispatch(ctx context.Context, term *authority.Term, l *machines.Link, woken <-chan struct{}) error {
	// Orders are marked with the round that sent them. Those of any other round
	// may have been lost, and are sent again.
	round := api.NewID()
	desk := s.desk(l.Machine.ID)
	for {
		var sent order
		select {
		case sent = <-desk.express:
			if err := s.send(ctx, term, l, &sent); err != nil {
				return err
			}
		case <-woken:
		case <-ctx.Done():
			return ctx.Err()
		}
		woken = desk.Changed()
		orders, err := takeOrders(ctx, term, l.Machine.ID, round)
		if err != nil {
			return err
		}
		if len(orders) == dispatchBatch {
			desk.Notify()
		}
		orders = slices.DeleteFunc(orders, func(o order) bool { return o.ID == sent.ID && o.Attempt == sent.Attempt && !o.Stop && !o.Forget })
		if err := s.sendAll(ctx, term, l, orders); err != nil {
			return err
		}
	}
}

func (s *Service) sendAll(ctx context.Context, term *authority.Term, l *machines.Link, orders []order) error {
	var sending errgroup.Group
	sending.SetLimit(concurrentOrders)
	for i := range orders {
		sending.Go(func() error { return s.send(ctx, term, l, &orders[i]) })
	}
	err := sending.Wait()
	var forgotten, kept []string
	for _, o := range orders {
		if o.Forget {
			forgotten, kept = append(forgotten, o.ID), append(kept, o.WorktreeKept)
		}
	}
	if err != nil || len(forgotten) == 0 {
		return err
	}
	return term.Exec(ctx, `UPDATE sessions s SET forgotten = true, worktree_kept = f.kept FROM unnest($1::text[], $2::text[]) f (id, kept) WHERE s.id = f.id`, forgotten, kept)
}

// takeOrders writes the rows that it returns, which also settles them: a commit
// that was visible but not yet safe on a standby is safe once this one is
// acknowledged.
func takeOrders(ctx context.Context, term *authority.Term, machineID, round string) (orders []order, err error) {
	err = term.Write(ctx, func(ctx context.Context, tx *authority.Tx) (err error) {
		orders, err = authority.All[order](ctx, tx, `UPDATE sessions SET sent_in = $2
			WHERE outstanding AND id IN (SELECT id FROM sessions WHERE machine_id = $1 AND outstanding AND sent_in IS DISTINCT FROM $2 ORDER BY serial LIMIT $3)
			RETURNING id, attempt, coalesce(project, '') AS project, command, dir, env, grace_seconds, time_limit_seconds, started_at,
				repository, base, agent, prompt, until_idle, answer_within_seconds, conversation,
				stop_requested_at IS NOT NULL AS stop, archived_at IS NOT NULL AS forget,
				(attempt = 1 AND start_by < now()) IS TRUE AS late`, machineID, round, dispatchBatch)
		return err
	})
	return orders, err
}

// send notes in o what became of a forgotten session's worktree.
func (s *Service) send(ctx context.Context, term *authority.Term, l *machines.Link, o *order) (err error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	switch a := machines.AuthorityOf(term); {
	case o.Forget:
		var forgotten link.Forgotten
		forgotten, err = link.Forget.Call(ctx, l.Conn, a, o.ID)
		o.WorktreeKept = storableText(forgotten.Kept)
	case o.Stop:
		_, err = link.Stop.Call(ctx, l.Conn, a, link.StopRequest{ID: o.ID, Attempt: o.Attempt, GraceSeconds: o.GraceSeconds})
	default:
		var session link.Session
		if session, err = s.describe(ctx, *o); err == nil {
			_, err = link.Launch.Call(ctx, l.Conn, a, session)
		}
	}
	return err
}

// describe returns all that a broker needs to launch an order's session. What
// trying again would not mend becomes an obstacle, which fails the attempt.
func (s *Service) describe(ctx context.Context, o order) (session link.Session, err error) {
	session = link.Session{
		ID: o.ID, Attempt: o.Attempt, Command: o.Command, Dir: o.Dir,
		GraceSeconds: o.GraceSeconds, TimeLimitSeconds: o.TimeLimitSeconds, FirstStart: o.StartedAt, Agent: o.launch(), Checkout: o.checkout(o.ID),
	}
	if o.Late { // only its broker knows whether an earlier order arrived, and then ignores this
		session.Obstacle = TooLate
		return session, nil
	}
	if session.Env, err = s.openEnv(o.ID, o.Env); err != nil {
		session.Obstacle = fmt.Sprintf("its stored environment does not open (%v); start it again", err)
		return session, nil
	}
	session.Secrets, err = vault.Environment(ctx, s.DB, s.Keys, o.Project)
	if errors.Is(err, vault.ErrDamaged) {
		session.Obstacle, err = err.Error(), nil
	}
	return session, err
}
