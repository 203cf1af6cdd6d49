package rig

import (
	"maps"
	"net"
	"slices"
	"time"
)

// Flow is the bytes that one process sends to another, whichever of them
// dialled. A nil end stands for any.
type Flow struct{ From, To *Process }

// Around returns all that p sends and receives.
func Around(p *Process) []Flow { return []Flow{{From: p}, {To: p}} }

// Between returns all that p and q send each other.
func Between(p, q *Process) []Flow { return []Flow{{p, q}, {q, p}} }

// Cut holds the flows back until they are mended. Harms may overlap.
func (n *Network) Cut(flows ...Flow) (mend func()) { return n.inflict(&harm{flows: flows}) }

// Delay makes the flows late, each read by d. Bytes that come meanwhile wait
// behind it, and so up to twice as long.
func (n *Network) Delay(d time.Duration, flows ...Flow) (mend func()) {
	return n.inflict(&harm{flows: flows, delay: d})
}

// Isolate cuts every relayed connection to or from p, until Heal.
func (n *Network) Isolate(p *Process) { n.Cut(Around(p)...) }

// Heal mends all harms.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for h := range n.harms {
		close(h.mended)
	}
	clear(n.harms)
}

type harm struct {
	flows  []Flow
	delay  time.Duration // or zero for a cut
	mended chan struct{}
}

func (n *Network) inflict(h *harm) (mend func()) {
	h.mended = make(chan struct{})
	n.identify(nil, h) // first, so that all its flows stop at the same moment
	n.mu.Lock()
	n.harms[h] = true
	n.mu.Unlock()
	n.identify(nil) // any wire that came between
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.harms[h] {
			delete(n.harms, h)
			close(h.mended)
		}
	}
}

type direction bool

const onward, back direction = true, false // from the dialler, and to it

// harmTo returns a wire's delay in one direction, and one of its cuts.
func (n *Network) harmTo(w *wire, way direction) (delay time.Duration, cut *harm) {
	n.mu.Lock()
	defer n.mu.Unlock()
	from, to := w.from, w.to
	if way == back {
		from, to = to, from
	}
	carried := func(f Flow) bool { return (f.From == nil || f.From == from) && (f.To == nil || f.To == to) }
	for h := range n.harms {
		if !slices.ContainsFunc(h.flows, carried) {
			continue
		}
		if delay += h.delay; h.delay == 0 {
			cut = h
		}
	}
	return delay, cut
}

// identify finds out whether a process under harm, now or soon, dialled w, or with
// nil any wire. That is slow, so it asks about all wires at a time, and only once.
func (n *Network) identify(w *wire, coming ...*harm) {
	n.identifying.Lock()
	defer n.identifying.Unlock()
	n.mu.Lock()
	harms, wires := slices.AppendSeq(coming, maps.Keys(n.harms)), slices.Collect(maps.Keys(n.wires))
	n.mu.Unlock()
	for _, h := range harms {
		for _, f := range h.flows {
			for _, p := range []*Process{f.From, f.To} {
				if p != nil && p.PID() != 0 && (w == nil || w.mayBeFrom(p)) {
					n.claim(p, slices.DeleteFunc(slices.Clone(wires), func(w *wire) bool { return !w.mayBeFrom(p) }))
				}
			}
		}
	}
}

func (w *wire) mayBeFrom(p *Process) bool { return w.from == nil && !w.notFrom[p] }

func (n *Network) claim(p *Process, wires []*wire) {
	var unnamed []*wire
	var conns []net.Conn
	for _, w := range wires {
		if w.dialler == "" {
			unnamed, conns = append(unnamed, w), append(conns, w.near)
		}
	}
	if len(conns) > 0 {
		for i, name := range nameDiallers(conns) {
			unnamed[i].dialler = name
		}
	}
	sockets := socketsOf(p.PID())
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range wires {
		if w.notFrom[p] = !slices.Contains(sockets, w.dialler); !w.notFrom[p] {
			w.from = p
		}
	}
}
