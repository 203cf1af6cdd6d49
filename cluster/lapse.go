package cluster

import (
	"sync"
	"time"
)

// Cause is why a leader stopped taking writes.
type Cause string

// The causes that a main can see.
const (
	CauseHandover Cause = "handover"
	CauseStopped  Cause = "stopped"
	CauseDied     Cause = "died"
	CauseSilent   Cause = "silent"
	CauseDatabase Cause = "database"
	CauseDisk     Cause = "disk"
	CauseElection Cause = "election"
)

// Lapse is the gap between two leaders, as one main saw it. It is for people to
// read: nothing is decided by it.
type Lapse struct {
	From, To     Epoch  // From is 0 if this main saw no earlier leader
	Leader       string // From's
	Cause        Cause
	Since, Until time.Time
}

// reign is what this main has seen of the latest leader.
type reign struct {
	id, name string
	epoch    Epoch
	applied  uint64
	wrote    time.Time // when its mark last rose
	served   time.Time // when it was last known to take writes
	cause    Cause     // of its end, if that seems to have come
}

// observe takes the leader's latest view. The first clear sign of an end names
// its cause, since what follows, such as a restart, hides that.
func (r *reign) observe(v view, now time.Time) {
	serving := v.connected && v.beat.Serving && v.beat.Epoch == r.epoch
	if serving && v.heard.After(r.served) {
		r.served, r.cause = v.heard, ""
		if v.beat.Applied != r.applied {
			r.applied, r.wrote = v.beat.Applied, v.heard
		}
	}
	unexplained := r.cause == "" || r.cause == CauseSilent || r.cause == CauseElection
	switch {
	case !unexplained:
	case v.beat.Stalled:
		r.cause = CauseDisk
	case v.beat.Trouble == stopping:
		r.cause = CauseStopped
	case v.beat.Trouble != "" && !v.beat.Keyless:
		r.cause = CauseDatabase
	case v.beat.Yielded == r.epoch:
		r.cause = CauseHandover
	case !v.closed.IsZero() && r.cause != CauseElection:
		r.cause = CauseDied
	case r.cause != "":
	case now.Sub(v.heard) > 3*beatEvery:
		r.cause = CauseSilent
	case !serving:
		r.cause = CauseElection
	}
}

// chronicle follows one reign after another.
type chronicle struct {
	mu    sync.Mutex
	reign reign
	lapse Lapse
}

func (c *chronicle) observe(views map[string]view, now time.Time) Lapse {
	c.mu.Lock()
	defer c.mu.Unlock()
	if v, ok := views[c.reign.id]; ok {
		c.reign.observe(v, now)
	}
	for id, v := range views {
		if old := c.reign; v.beat.Serving && v.beat.Epoch > old.epoch {
			c.lapse = Lapse{From: old.epoch, To: v.beat.Epoch, Leader: old.name, Cause: old.cause, Since: old.served, Until: v.heard}
			switch old.cause {
			case CauseDatabase, CauseDisk: // it went on believing that it could write
				c.lapse.Since = old.wrote
			case "":
				c.lapse.Cause = CauseElection
			}
			c.reign = reign{id: id, name: v.Name, epoch: v.beat.Epoch, applied: v.beat.Applied, wrote: v.heard, served: v.heard}
		}
	}
	return c.lapse
}

// Lapse returns the gap before the latest leader.
func (n *Node) Lapse() Lapse { return n.chronicle.observe(n.views(), time.Now()) }

// keepChronicle looks at every change, and often enough to see silence.
func (n *Node) keepChronicle() {
	for n.ctx.Err() == nil {
		changed := n.changed.Changed()
		n.Lapse()
		select {
		case <-changed:
		case <-Next(2 * beatEvery):
		case <-n.ctx.Done():
		}
	}
}

// yield tells all mains which epoch this one gives away, or with 0, that it failed to.
func (n *Node) yield(epoch Epoch) {
	n.yielded.Store(uint64(epoch))
	n.changed.Notify()
}
