package rig

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// Network partitions processes on loopback without privileges. They reach each
// other through its relays, which can hold back bytes and closes as a cut cable
// would, and deliver them late once it is mended.
type Network struct {
	ctx   context.Context
	close context.CancelFunc
	tasks sync.WaitGroup

	identifying sync.Mutex

	mu    sync.Mutex
	wires map[*wire]bool
	harms map[*harm]bool
}

// wire is one relayed connection.
type wire struct {
	near     net.Conn
	from, to *Process          // nil if not known
	dialler  string            // its socket's name, once that was needed
	notFrom  map[*Process]bool // those that have been ruled out
}

// NewNetwork returns a network with no relays.
func NewNetwork() *Network {
	n := &Network{wires: map[*wire]bool{}, harms: map[*harm]bool{}}
	n.ctx, n.close = context.WithCancel(context.Background())
	return n
}

// Close ends all relays and their connections.
func (n *Network) Close() {
	n.close()
	n.tasks.Wait()
}

// Relay forwards from a loopback address to target, where to listens. to may be
// nil if that end is never isolated. The returned function closes the relay and
// its connections.
func (n *Network) Relay(listen, target string, to *Process) (context.CancelFunc, error) {
	listener, err := (&net.ListenConfig{}).Listen(n.ctx, "tcp", listen)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(n.ctx)
	context.AfterFunc(ctx, func() { listener.Close() })
	n.tasks.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			n.tasks.Go(func() { n.carry(ctx, conn, target, to) })
		}
	})
	return func() { listener.Close(); cancel() }, nil
}

// Reset closes every relayed connection to p, as a firewall that forgets them would.
func (n *Network) Reset(p *Process) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for w := range n.wires {
		if w.to == p {
			w.near.Close()
		}
	}
}

func (n *Network) carry(ctx context.Context, near net.Conn, target string, to *Process) {
	defer near.Close()
	w := &wire{near: near, to: to, notFrom: map[*Process]bool{to: true}}
	n.awaitWhole(ctx, w, onward)
	far, err := (&net.Dialer{}).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	n.mu.Lock()
	n.wires[w] = true
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.wires, w)
	}()
	n.identify(w)

	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { near.Close(); far.Close() })
	pump := func(dst io.Writer, src io.Reader, way direction) {
		defer hangUp()
		for buffer := make([]byte, 32<<10); ; {
			size, err := src.Read(buffer)
			delay, _ := n.harmTo(w, way)
			time.Sleep(delay)
			n.awaitWhole(ctx, w, way)
			if _, failed := dst.Write(buffer[:size]); failed != nil || err != nil {
				return
			}
		}
	}
	n.tasks.Go(func() { pump(far, near, onward) })
	pump(near, far, back)
}

func (n *Network) awaitWhole(ctx context.Context, w *wire, way direction) {
	for _, cut := n.harmTo(w, way); cut != nil && ctx.Err() == nil; _, cut = n.harmTo(w, way) {
		select {
		case <-cut.mended:
		case <-ctx.Done():
		}
	}
}
