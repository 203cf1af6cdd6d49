package rig

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"

	psnet "github.com/shirou/gopsutil/v4/net"
)

// Network partitions processes on loopback without privileges. They reach each
// other through its relays, which can hold back bytes and closes as a cut cable
// would, and deliver them late once it is mended.
type Network struct {
	ctx   context.Context
	close context.CancelFunc
	tasks sync.WaitGroup

	mu       sync.Mutex
	wires    map[*wire]bool
	isolated *Process
	healed   chan struct{}
}

// wire is one relayed connection.
type wire struct {
	near net.Conn
	to   *Process
	cut  bool
}

// NewNetwork returns a network with no relays.
func NewNetwork() *Network {
	n := &Network{wires: map[*wire]bool{}}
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

// Isolate cuts every relayed connection to or from p, until Heal.
func (n *Network) Isolate(p *Process) {
	sockets := socketsOf(p)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.isolated, n.healed = p, make(chan struct{})
	for w := range n.wires {
		w.cut = w.to == p || w.among(sockets)
	}
}

// Heal mends the network.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for w := range n.wires {
		w.cut = false
	}
	n.isolated = nil
	close(n.healed)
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

func socketsOf(p *Process) []psnet.ConnectionStat {
	sockets, _ := psnet.ConnectionsPidWithoutUids("tcp4", int32(p.PID())) // an ended process has none
	return sockets
}

// among compares both ports, since two processes can dial from the same one.
func (w *wire) among(sockets []psnet.ConnectionStat) bool {
	from, relay := w.near.RemoteAddr().(*net.TCPAddr).Port, w.near.LocalAddr().(*net.TCPAddr).Port
	return slices.ContainsFunc(sockets, func(s psnet.ConnectionStat) bool { return int(s.Laddr.Port) == from && int(s.Raddr.Port) == relay })
}

func (n *Network) carry(ctx context.Context, near net.Conn, target string, to *Process) {
	defer near.Close()
	w := &wire{near: near, to: to}
	n.mu.Lock()
	n.wires[w] = true
	isolated := n.isolated
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.wires, w)
	}()
	if isolated != nil && (to == isolated || w.among(socketsOf(isolated))) {
		n.mu.Lock()
		w.cut = n.isolated == isolated
		n.mu.Unlock()
	}
	n.awaitWhole(ctx, w)
	far, err := (&net.Dialer{}).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { near.Close(); far.Close() })
	pump := func(dst io.Writer, src io.Reader) {
		defer hangUp()
		for buffer := make([]byte, 32<<10); ; {
			size, err := src.Read(buffer)
			n.awaitWhole(ctx, w)
			if _, failed := dst.Write(buffer[:size]); failed != nil || err != nil {
				return
			}
		}
	}
	n.tasks.Go(func() { pump(far, near) })
	pump(near, far)
}

func (n *Network) awaitWhole(ctx context.Context, w *wire) {
	n.mu.Lock()
	cut, healed := w.cut, n.healed
	n.mu.Unlock()
	if cut {
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
}
