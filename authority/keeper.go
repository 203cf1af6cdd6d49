package authority

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/regent/regent/cluster"
)

// ErrNoLeader means that no main takes writes at the moment.
var ErrNoLeader = errors.New("no main takes writes at the moment")

// MemberError refuses a mutation on a member, and names the leader.
type MemberError struct{ Self, Leader cluster.Main }

func (e *MemberError) Error() string {
	return fmt.Sprintf("main %s is a member; %s leads at %s", e.Self.Name, e.Leader.Name, e.Leader.URL())
}

// Keeper gives a main a term whenever it is elected.
type Keeper struct {
	node   *cluster.Node
	db     *DB
	schema Schema
	log    *slog.Logger
	health *health
	term   atomic.Pointer[Term]

	acceptances chan acceptance
}

// NewKeeper returns a keeper that does nothing until it is run.
func NewKeeper(node *cluster.Node, db *DB, schema Schema, log *slog.Logger) *Keeper {
	db.node.Store(node)
	return &Keeper{node: node, db: db, schema: schema, log: log, health: &health{node: node, db: db, schema: schema, log: log}, acceptances: make(chan acceptance)}
}

// Run serves one term after another until ctx ends. A term's workers have all
// returned before the next term begins.
func (k *Keeper) Run(ctx context.Context, workers ...Worker) {
	var probing sync.WaitGroup
	defer probing.Wait()
	probing.Go(func() { k.health.keepProbing(ctx) })

	// Mains that all fail to take over must not pass leadership round at speed.
	pause := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.2, MaxInterval: 10 * time.Second}
	for k.node.AwaitElection(ctx) == nil && ctx.Err() == nil {
		if probed := k.health.probed.Changed(); k.health.databaseError() != nil {
			k.giveWay(ctx)
			select {
			case <-probed:
			case <-time.After(probeWhileDown):
			case a := <-k.acceptances:
				a.done <- k.accept(ctx, a)
			case <-ctx.Done():
			}
			continue
		}
		began := time.Now()
		err := k.lead(ctx, workers)
		if time.Since(began) >= markTimeout || errors.Is(err, cluster.ErrDeposed) {
			pause.Reset()
		}
		if ctx.Err() != nil || errors.Is(err, cluster.ErrDeposed) || !k.node.Elected() {
			continue
		}
		k.log.Warn("cannot lead", "error", err)
		// A database that is known to be silent would make an heir wait out another probe.
		if k.health.databaseError() != nil || k.health.probe(ctx) != nil {
			pause.Reset() // the probe says when to try again
			continue
		}
		wait := pause.NextBackOff()
		k.health.setFailure(fmt.Errorf("it failed to lead: %w", err), wait)
		k.giveWay(ctx)
		cluster.Sleep(ctx, wait)
	}
}

// lead spans one term, and returns why it ended.
func (k *Keeper) lead(ctx context.Context, workers []Worker) error {
	lease, err := k.node.Begin(ctx)
	if err != nil {
		return err
	}
	term, err := k.db.takeOver(lease, k.node.Self(), k.node.Roster().Cluster, k.schema)
	if err != nil {
		lease.End(err)
		return context.Cause(lease.Context())
	}
	k.health.setFailure(nil, 0)
	k.term.Store(term)
	lease.Serve()
	k.log.Info("leading", "epoch", lease.Authority.Epoch)

	var running sync.WaitGroup
	for place, w := range workers {
		running.Go(func() { w.run(term, place, k.log) })
	}
	term.keepMark()
	running.Wait()
	cause := context.Cause(lease.Context())
	k.log.Info("no longer leading", "epoch", lease.Authority.Epoch, "why", cause)
	return cause
}

// giveWay hands leadership to a main that reports no trouble. With none, this
// one stays elected and tries again, which costs no elections.
func (k *Keeper) giveWay(ctx context.Context) {
	if heir, err := k.node.Heir(""); err == nil {
		if err := k.node.HandOver(ctx, heir); err != nil {
			k.log.Warn("cannot give way", "error", err)
		}
	}
}

// Term returns the current term, or a *MemberError if another main leads. It
// waits out a failover until ctx ends, and then returns ErrNoLeader.
func (k *Keeper) Term(ctx context.Context) (*Term, error) {
	for {
		leader, err := k.node.AwaitLeader(ctx)
		if err != nil {
			return nil, ErrNoLeader
		}
		if self := k.node.Self(); leader.ID != self.ID {
			return nil, &MemberError{self, leader}
		}
		if term := k.term.Load(); term.Context().Err() == nil {
			return term, nil
		}
	}
}

// DatabaseError says why this main could not use the database when it last tried.
func (k *Keeper) DatabaseError() error { return k.health.databaseError() }
