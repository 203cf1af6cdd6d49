package cluster

import (
	"time"

	"github.com/hashicorp/raft"
)

const (
	// watchEvery is how late silence can be noticed.
	watchEvery = 20 * time.Millisecond
	// ownStall is the lateness at which a main stops trusting what it has not
	// heard: the beats may be waiting unread.
	ownStall = minSilence / 2
)

// watch ends a lease that is lost, and stands for election when the leader is.
func (n *Node) watch() {
	var (
		leader          raft.ServerID
		raftTerm, stood uint64
		led             time.Time
		stalled         bool
	)
	for {
		changed := n.changed.Changed()
		now := time.Now()
		awake := n.awakeSince(now)
		if _, id := n.raft.LeaderWithID(); id != leader || n.raft.CurrentTerm() != raftTerm {
			leader, raftTerm, led = id, n.raft.CurrentTerm(), now
		}
		if n.store.stalled() != stalled {
			stalled = !stalled
			n.log.Warn("the Raft store changed pace", "stalled", stalled)
			n.changed.Notify()
		}
		n.endLostLease()

		p := n.peer(string(leader))
		suspects := p != nil && !stalled && n.raft.State() == raft.Follower && suspect(p.view(), led, awake, n.raft.LastContact(), now)
		n.setSuspicion(suspects, raftTerm)
		if suspects && stood != raftTerm && successor(n.voters(), raftTerm, now) == n.id {
			stood = raftTerm
			n.log.Info("a majority has lost the leader; standing for election", "leader", p.view().Name)
			n.tasks.Go(n.stand)
		}

		every := watchEvery
		if string(leader) == n.id || p != nil && now.Sub(p.view().heard) < minSilence-2*beatEvery {
			every = beatEvery // no silence can reach its limit before then
		}
		select {
		case <-changed:
		case <-Next(every):
		case <-n.ctx.Done():
			return
		}
	}
}

// awakeSince returns when this main last came out of a stall of its own. watch
// calls it at every tick, so a long gap between calls is such a stall.
func (n *Node) awakeSince(now time.Time) time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(n.ran) > ownStall {
		n.awake = now
	}
	n.ran = now
	return n.awake
}

func (n *Node) setSuspicion(suspects bool, raftTerm uint64) {
	if !suspects {
		raftTerm = 0
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.suspectedTerm != raftTerm {
		n.suspectedTerm = raftTerm
		n.changed.Notify()
	}
}

// stand starts an election as if the leader had handed over, which makes the
// others vote without waiting for their own timers.
func (n *Node) stand() {
	request := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(n.id), Addr: []byte(n.id)}}
	if err := n.transport.TimeoutNow(raft.ServerID(n.id), raft.ServerAddress(n.id), &request, &raft.TimeoutNowResponse{}); err != nil {
		n.log.Warn("cannot stand for election early", "error", err)
	}
}
