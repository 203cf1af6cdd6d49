package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

// ErrDeposed ends a lease whose main no longer leads.
var ErrDeposed = errors.New("this main no longer leads")

// Lease is one epoch of leadership. It is this main's belief only: what makes
// acting on it safe is that PostgreSQL and brokers check its Authority.
type Lease struct {
	Authority Authority
	Mark      Mark // as Raft had it when the epoch began

	node     *Node
	raftTerm uint64
	ctx      context.Context
	end      context.CancelCauseFunc
	serving  bool // guarded by node.mu
}

// AwaitElection returns once this main has won an election.
func (n *Node) AwaitElection(ctx context.Context) error { return n.await(ctx, n.Elected) }

// Elected reports whether Raft has this main as its leader, with a working store.
func (n *Node) Elected() bool { return n.raft.State() == raft.Leader && !n.store.stalled() }

// Begin commits a new epoch for an elected main. The caller must End the lease
// before it begins another.
func (n *Node) Begin(ctx context.Context) (*Lease, error) {
	lease := &Lease{node: n, raftTerm: n.raft.CurrentTerm()}
	lease.ctx, lease.end = context.WithCancelCause(ctx)
	n.mu.Lock()
	n.lease = lease
	n.mu.Unlock()
	s, err := n.apply(lease.ctx, command{Begin: new(n.Roster())})
	if err == nil {
		err = n.readyKeys(lease.ctx)
	}
	if err != nil {
		lease.End(err)
		return nil, err
	}
	lease.Authority, lease.Mark = Authority{s.Roster.Generation, s.Epoch}, s.Mark
	return lease, nil
}

// Context ends with the lease, and its cause says why.
func (l *Lease) Context() context.Context { return l.ctx }

// Serve tells all mains that this one now takes writes.
func (l *Lease) Serve() {
	l.node.mu.Lock()
	defer l.node.mu.Unlock()
	l.serving = true
	l.node.changed.Notify()
}

// Record commits how far the database has come.
func (l *Lease) Record(ctx context.Context, mark Mark) error {
	_, err := l.node.apply(ctx, command{Mark: &mark})
	return err
}

// End gives up the epoch, though not Raft's leadership.
func (l *Lease) End(cause error) {
	l.end(cause)
	l.node.changed.Notify()
}

func (n *Node) holds(l *Lease) bool {
	return l.ctx.Err() == nil && n.Elected() && n.raft.CurrentTerm() == l.raftTerm
}

func (n *Node) endLostLease() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.lease != nil && !n.holds(n.lease) {
		n.lease.End(ErrDeposed)
		n.lease = nil
	}
}

// Leader returns the main that takes writes now, as far as this one knows.
func (n *Node) Leader() (Main, bool) {
	_, id := n.raft.LeaderWithID()
	if string(id) != n.id {
		p := n.peer(string(id))
		if p == nil {
			return Main{}, false
		}
		v := p.view()
		return v.Main, v.connected && v.beat.Serving && !n.beat().Suspects
	}
	// Raft takes a second to notice a lost quorum; closed pulses show it now.
	voters := n.voters()
	connected := count(voters, func(v view) bool { return v.connected })
	return n.Self(), n.beat().Serving && connected >= majority(len(voters))
}

// AwaitLeader waits until some main takes writes.
func (n *Node) AwaitLeader(ctx context.Context) (leader Main, err error) {
	err = n.await(ctx, func() (ok bool) {
		leader, ok = n.Leader()
		return ok
	})
	return leader, err
}

func (n *Node) apply(ctx context.Context, c command) (state, error) {
	data, err := json.Marshal(c)
	if err != nil {
		return state{}, err
	}
	future, err := resolve(ctx, func() raft.ApplyFuture { return n.raft.Apply(data, enqueueTimeout) })
	if err != nil {
		return state{}, err
	}
	if s, ok := future.Response().(state); ok {
		return s, nil
	}
	err, _ = future.Response().(error)
	return state{}, err
}

// enqueueTimeout outlasts stallLimit, so that a stuck store is named as such.
const enqueueTimeout = stallLimit + time.Second

// resolve waits for a Raft operation, or for ctx. Raft offers no way to cancel
// one, so behind a stuck store the goroutine stays until the store moves.
func resolve[F raft.Future](ctx context.Context, start func() F) (future F, err error) {
	done := make(chan F, 1)
	go func() {
		f := start()
		_ = f.Error() // blocks, and is then remembered
		done <- f
	}()
	select {
	case future = <-done:
		err = future.Error()
		if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipLost) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			err = ErrDeposed
		}
		return future, err
	case <-ctx.Done():
		return future, context.Cause(ctx)
	}
}
