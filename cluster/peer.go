package cluster

import (
	"context"
	"net"
	"sync"
	"time"
)

// peer is another main on the roster. Its context ends when it is removed.
type peer struct {
	ctx    context.Context
	remove context.CancelFunc
	redial chan struct{}
	spare  chan net.Conn // see keepSpare
	asked  chan net.Conn // the last that a question was answered on

	mu   sync.Mutex
	seen view
}

// view is what this main knows of a peer.
type view struct {
	Main           // at the address that it last announced
	beat      beat // its latest
	release   string
	heard     time.Time
	connected bool
	easy      bool      // it beats at easyEvery, so its gaps are not the link's
	closed    time.Time // when its end closed the pulse, unless heard since
	failure   error     // why it is not connected
	gaps      gaps
}

// alive reports whether the peer has been heard lately.
func (v view) alive(now time.Time) bool { return v.connected && now.Sub(v.heard) < maxSilence }

// sign notes a sign of life, heard by a main that has had no stall since awake.
func (v *view) sign(awake, now time.Time) {
	if v.connected && !v.easy && awake.Before(v.heard) { // a stall here says nothing of the link
		v.gaps = v.gaps.observe(now.Sub(v.heard), now)
	}
	v.heard = now
}

func (p *peer) view() view {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen
}

func (p *peer) update(change func(*view)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.seen)
}

func (n *Node) peer(id string) *peer {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.peers[id]
}

// views returns what is known of every main by ID, this one included.
func (n *Node) views() map[string]view {
	views := map[string]view{n.id: {Main: n.Self(), beat: n.beat(), release: OwnVersions().Release, heard: time.Now(), connected: true}}
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, p := range n.peers {
		views[id] = p.view()
	}
	return views
}

// dial returns a connection that closes with ctx, which must end with the peer's.
func (n *Node) dial(ctx context.Context, p *peer, proto string) (net.Conn, error) {
	conn, err := dialPeer(ctx, n.clientTLS, p.view().Main, proto)
	if err != nil {
		return nil, err
	}
	return bind(ctx, conn), nil
}

// adopt takes a newer roster, from Raft or from a peer's pulse. The pulse
// matters to a main that was away while the present leader joined, since it
// would otherwise refuse the only main that can bring it up to date.
func (n *Node) adopt(roster Roster) {
	n.adopting.Lock()
	defer n.adopting.Unlock()
	if !roster.after(n.Roster()) {
		return
	}
	if err := n.folder.write(rosterFile, roster); err != nil {
		n.log.Error("cannot save the roster; it is relearned after a restart", "error", err)
	}
	n.setRoster(roster)
}

func (n *Node) setRoster(roster Roster) {
	defer n.changed.Notify()
	defer n.rosterChanged.Notify()
	n.mu.Lock()
	defer n.mu.Unlock()
	previous := n.roster
	n.roster = roster
	if _, removed := roster.FindRemoved(n.id); removed {
		n.stop(errRemoved)
	}
	for id, p := range n.peers {
		if _, ok := roster.Find(id); !ok {
			p.remove()
			delete(n.peers, id)
		}
	}
	for _, m := range roster.Mains {
		if p := n.peers[m.ID]; p != nil {
			if old, _ := previous.Find(m.ID); old != m {
				p.update(func(v *view) { v.Main = m })
			}
		} else if m.ID != n.id && n.ctx.Err() == nil {
			p := &peer{seen: view{Main: m}, redial: make(chan struct{}, 1), spare: make(chan net.Conn), asked: make(chan net.Conn, 1)}
			p.ctx, p.remove = context.WithCancel(n.ctx)
			n.peers[m.ID] = p
			n.tasks.Go(func() { n.followPulse(p) })
			n.tasks.Go(func() { n.followKeys(p) })
		}
	}
}
