package cluster

import (
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// pooledConns is how many idle Raft connections are kept per peer: one for
// entries and one for heartbeats.
const pooledConns = 2

// raftAddr is a main's ID. Raft addresses mains by ID, so that its log stays
// valid when they move.
type raftAddr string

func (raftAddr) Network() string  { return "regent" }
func (a raftAddr) String() string { return string(a) }

// streamLayer carries Raft over the main's port.
type streamLayer struct {
	*queue
	node *Node
}

func (s streamLayer) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	n := s.node
	if string(address) == n.id {
		near, far := net.Pipe()
		s.deliver(far)
		return bind(n.ctx, near), nil
	}
	p := n.peer(string(address))
	if p == nil {
		return nil, errors.New("not on the roster")
	}
	select {
	case conn := <-p.spare:
		return conn, nil
	default:
		return n.dial(p.ctx, p, protoRaft)
	}
}

// transport is Raft's own, less three things that slow or endanger a failover.
type transport struct {
	*raft.NetworkTransport
	node *Node
}

func newTransport(n *Node, log hclog.Logger) *transport {
	return &transport{node: n, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:          streamLayer{n.streams, n},
		Logger:          log,
		MaxPool:         pooledConns,
		MaxRPCsInFlight: 1, // a few entries a second gain nothing from a pipeline
		Timeout:         peerTimeout,
	})}
}

// SetHeartbeatHandler declines the fast path, on which Raft changes its term
// and role outside its main loop and so races with an election.
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries waits for an absent peer's pulse instead of failing. Failures
// would make Raft back off for up to ten seconds, during which a main that has
// come back could not help to commit.
func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, args *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	n := t.node
	<-n.started
	err := n.await(n.ctx, func() bool {
		p := n.peer(string(id))
		return p == nil || p.view().connected || n.raft.State() != raft.Leader || n.raft.CurrentTerm() != args.Term
	})
	if err != nil {
		return err
	}
	return pastStaleConns(func() error { return t.NetworkTransport.AppendEntries(id, to, args, reply) })
}

func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress, args *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, to, args, reply) })
}

func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, args *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, to, args, reply) })
}

func (t *transport) TimeoutNow(id raft.ServerID, to raft.ServerAddress, args *raft.TimeoutNowRequest, reply *raft.TimeoutNowResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.TimeoutNow(id, to, args, reply) })
}

// pastStaleConns repeats a call that drew a pooled connection to a peer that
// has since restarted. Raft asks for a vote only once per election.
func pastStaleConns(call func() error) error {
	err := call()
	for range pooledConns {
		if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
			break
		}
		err = call()
	}
	return err
}
