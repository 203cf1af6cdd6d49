package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"strconv"
	"time"
)

const (
	// beatEvery fits four beats into the shortest silence limit.
	beatEvery = 50 * time.Millisecond
	// easyEvery is the pace towards the leader, who suspects nobody. Members keep the
	// full pace among themselves, to learn the link to whoever leads next.
	easyEvery = 4 * beatEvery
	// redialEvery paces attempts on an absent peer. One that returns calls
	// first, which cuts the wait short.
	redialEvery = 250 * time.Millisecond
)

// beat is what a main says of itself.
type beat struct {
	RaftTerm uint64 `json:"raft_term"`
	Applied  uint64 `json:"applied"`
	Epoch    Epoch  `json:"epoch"`
	Serving  bool   `json:"serving,omitempty"` // it leads and takes writes
	Stalled  bool   `json:"stalled,omitempty"` // its Raft store is stuck
	Trouble  string `json:"trouble,omitempty"` // why else it should not lead
	Yielded  Epoch  `json:"yielded,omitempty"` // the last that it handed over
	Keys     string `json:"keys"`              // a digest of the master keys on its disk
	Keyless  bool   `json:"keyless,omitempty"` // they lack one that the cluster has used

	// A main that suspects RaftTerm's leader also says where its log ends.
	Suspects bool   `json:"suspects,omitempty"`
	LogTerm  uint64 `json:"log_term,omitempty"`
	LogIndex uint64 `json:"log_index,omitempty"`
}

// pulse is one message of the stream: a beat, and the roster when it is news.
type pulse struct {
	Beat   beat    `json:"beat"`
	Roster *Roster `json:"roster,omitempty"`
	Echo   *echo   `json:"echo,omitempty"`
	Easy   bool    `json:"easy,omitempty"` // the next may take easyEvery
}

// greeting opens a pulse. It lets a main that has moved be found again.
type greeting struct {
	Address string `json:"address"`
	Release string `json:"release"`
}

func (n *Node) beat() beat {
	b := beat{
		RaftTerm: n.raft.CurrentTerm(),
		Applied:  n.raft.AppliedIndex(),
		Epoch:    n.fsm.get().Epoch,
		Stalled:  n.store.stalled(),
		Yielded:  Epoch(n.yielded.Load()),
	}
	_, b.Keys = n.keys.contents()
	lacking := n.keys.lacking()
	n.mu.Lock()
	b.Trouble, b.Keyless = cmp.Or(lacking, n.trouble), lacking != ""
	b.Serving = n.lease != nil && n.lease.serving && n.holds(n.lease)
	b.Suspects = n.suspectedTerm != 0 && n.suspectedTerm == b.RaftTerm
	n.mu.Unlock()
	if b.Suspects {
		b.LogIndex = n.raft.LastIndex()
		b.LogTerm, _ = strconv.ParseUint(n.raft.Stats()["last_log_term"], 10, 64)
	}
	return b
}

// sendPulse streams this main's beats to p: regularly, and at once on a change.
func (n *Node) sendPulse(p *peer, conn net.Conn) {
	defer conn.Close()
	var hello greeting
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	if json.NewDecoder(conn).Decode(&hello) != nil {
		return
	}
	p.update(func(v *view) { v.release = hello.Release })
	p.foundAt(hello.Address)

	out := json.NewEncoder(conn)
	var last pulse
	var rosterSent uint64
	var tick <-chan time.Time
	for due := true; ; {
		changed := n.changed.Changed()
		_, leader := n.raft.LeaderWithID()
		next, every := pulse{Beat: n.beat()}, beatEvery
		if n.peer(string(leader)) == p {
			next.Easy, every = true, easyEvery
		}
		if roster := n.Roster(); roster.Version != rosterSent {
			next.Roster, rosterSent = &roster, roster.Version
		}
		if due || next.Beat != last.Beat || next.Easy != last.Easy || next.Roster != nil {
			_ = conn.SetDeadline(time.Now().Add(peerTimeout))
			if next.Echo = n.echoTo(p); out.Encode(next) != nil {
				return
			}
			last, tick = next, Next(every)
		}
		select {
		case <-changed:
			due = false
		case <-tick:
			due = true
		case <-p.ctx.Done():
			return
		}
	}
}

// dismiss tells a removed main so, which makes it stop.
func (n *Node) dismiss(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	if json.NewDecoder(conn).Decode(&greeting{}) == nil {
		_ = json.NewEncoder(conn).Encode(pulse{Roster: new(n.Roster())})
	}
}

// followPulse listens to p for as long as it is on the roster.
func (n *Node) followPulse(p *peer) {
	<-n.started
	for p.ctx.Err() == nil {
		err := n.readPulse(p)
		p.dropAsked() // it may be half open
		if _, differs := errors.AsType[mismatch](err); differs && !errors.Is(p.view().failure, err) {
			n.log.Error("cannot work with another main", "main", p.view().Name, "why", err)
		}
		p.update(func(v *view) {
			// A timeout may be this main's own stall, so it counts only as silence.
			if v.connected && !errors.Is(err, os.ErrDeadlineExceeded) {
				v.closed = time.Now()
			}
			v.connected, v.failure = false, err
		})
		n.changed.Notify()
		select {
		case <-p.redial:
		case <-time.After(redialEvery):
		case <-p.ctx.Done():
		}
	}
}

func (n *Node) readPulse(p *peer) error {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	conn, err := n.dial(ctx, p, protoPulse)
	if err != nil {
		return err
	}
	defer conn.Close()
	greeted := time.Now()
	if err := json.NewEncoder(conn).Encode(greeting{n.address, OwnVersions().Release}); err != nil {
		return err
	}
	for in, first := json.NewDecoder(conn), true; ; first = false {
		var next pulse
		_ = conn.SetDeadline(time.Now().Add(peerTimeout))
		if err := in.Decode(&next); err != nil {
			return err
		}
		if first {
			n.tasks.Go(func() { n.keepSpare(ctx, p) })
			if time.Since(greeted) > distant {
				n.tasks.Go(func() { n.followTicks(ctx, p) })
			}
		}
		if next.Roster != nil {
			n.adopt(*next.Roster)
		}
		n.hear(p, next.Beat, next.Easy)
		n.hearEcho(p, next.Echo)
	}
}

func (n *Node) hear(p *peer, b beat, easy bool) {
	now := time.Now()
	awake := n.awakeSince(now)
	var news bool
	p.update(func(v *view) {
		news = !v.alive(now) || b != v.beat
		if b.RaftTerm != v.beat.RaftTerm {
			v.gaps = v.gaps.retract(now)
		} else {
			v.sign(awake, now)
		}
		v.beat, v.heard, v.connected, v.closed, v.failure = b, now, true, time.Time{}, nil
		v.easy = easy
	})
	if news {
		n.changed.Notify()
	}
}
