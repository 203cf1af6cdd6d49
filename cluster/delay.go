package cluster

import (
	"maps"
	"sync"
	"time"
)

// Milliseconds is how the API gives a short time.
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// Delays is the round trips that one main has measured, in milliseconds. One that
// is not known is left out.
type Delays struct {
	Mains    map[string]float64 `json:"delays_ms,omitempty"` // by name
	Database *float64           `json:"database_delay_ms,omitempty"`
}

// To returns the delay to a main, or nil.
func (d Delays) To(name string) *float64 {
	if ms, known := d.Mains[name]; known {
		return &ms
	}
	return nil
}

// echo rides on a pulse, to time the link without a common clock.
type echo struct {
	Sent time.Duration `json:"sent"` // by the sender's clock
	// Back is the receiver's latest Sent, plus the time since that arrived.
	Back   time.Duration `json:"back,omitempty"`
	Delays Delays        `json:"delays"`
}

// delays is a node's measurements, and what its peers say of theirs.
type delays struct {
	mu       sync.Mutex
	database *float64
	links    map[string]linkDelay // by ID
}

type linkDelay struct {
	latest    echo
	arrived   time.Time
	roundTrip time.Duration // smoothed
}

// clock never goes back within a process, and a restarted one starts later.
func clock() time.Duration { return time.Duration(started.UnixNano()) + time.Since(started) }

var started = time.Now()

// SetDatabaseDelay tells all mains how far this one is from the database. Zero is unknown.
func (n *Node) SetDatabaseDelay(d time.Duration) {
	n.delays.mu.Lock()
	defer n.delays.mu.Unlock()
	if n.delays.database = nil; d > 0 {
		n.delays.database = new(Milliseconds(d))
	}
}

func (n *Node) echoTo(p *peer) *echo {
	e, id := &echo{Delays: n.delaysOf(n.id), Sent: clock()}, p.view().ID
	n.delays.mu.Lock()
	defer n.delays.mu.Unlock()
	if link, ok := n.delays.links[id]; ok {
		e.Back = link.latest.Sent + time.Since(link.arrived)
	}
	return e
}

func (n *Node) hearEcho(p *peer, e *echo) {
	if e == nil {
		return
	}
	id := p.view().ID
	n.delays.mu.Lock()
	defer n.delays.mu.Unlock()
	roundTrip := n.delays.links[id].roundTrip
	// A longer one has waited out a stall or a restart.
	if sample := clock() - e.Back; sample > 0 && sample < 2*maxSilence {
		if roundTrip == 0 {
			roundTrip = sample
		}
		roundTrip += (sample - roundTrip) / 4
	}
	if n.delays.links == nil {
		n.delays.links = map[string]linkDelay{}
	}
	n.delays.links[id] = linkDelay{*e, time.Now(), roundTrip}
}

// delaysOf returns what a main has measured lately.
func (n *Node) delaysOf(id string) Delays {
	roster := n.Roster()
	n.delays.mu.Lock()
	defer n.delays.mu.Unlock()
	maps.DeleteFunc(n.delays.links, func(_ string, link linkDelay) bool { return time.Since(link.arrived) > maxSilence })
	if id != n.id {
		return n.delays.links[id].latest.Delays
	}
	own := Delays{Mains: map[string]float64{}, Database: n.delays.database}
	for _, m := range roster.Mains {
		if roundTrip := n.delays.links[m.ID].roundTrip; roundTrip > 0 {
			own.Mains[m.Name] = Milliseconds(roundTrip)
		}
	}
	return own
}
