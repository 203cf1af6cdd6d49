package edge

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/regent/regent/broker/link"
)

const (
	maxConns, maxClientConns = 16384, 256
	// tlsHandshake is the first byte of every TLS connection, and of no HTTP request.
	tlsHandshake = 0x16
	acceptPause  = 100 * time.Millisecond
)

// gate is a listener that bounds connections, and tells TLS from plain HTTP.
type gate struct {
	listeners []net.Listener
	tls       *tls.Config
	admitted  chan net.Conn
	ctx       context.Context
	shut      context.CancelFunc
	tasks     sync.WaitGroup

	mu    sync.Mutex
	quota quota
}

func newGate(listeners []net.Listener, proxies []netip.Prefix, config *tls.Config) *gate {
	// Half of the descriptors stay for Raft, brokers and the database.
	files := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	g := &gate{listeners: listeners, tls: config, admitted: make(chan net.Conn)}
	g.quota = quota{inAll: int(min(files.Cur/2, maxConns)), each: maxClientConns, proxies: proxies, byClient: map[netip.Prefix]int{}}
	g.ctx, g.shut = context.WithCancel(context.Background())
	for _, listener := range listeners {
		g.tasks.Go(func() { g.listen(listener) })
	}
	return g
}

func (g *gate) listen(listener net.Listener) {
	for {
		raw, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, most likely
			time.Sleep(acceptPause)
			continue
		}
		peer, _ := netip.ParseAddrPort(raw.RemoteAddr().String())
		c := &conn{Corked: link.Corked{Conn: raw}, gate: g, client: peer.Addr().Unmap().WithZone("")}
		g.mu.Lock()
		refusal := g.quota.take(c.client)
		g.mu.Unlock()
		if refusal != nil {
			raw.Close()
			continue
		}
		g.tasks.Go(func() { g.sort(c) })
	}
}

func (g *gate) sort(c *conn) {
	stop := context.AfterFunc(g.ctx, func() { c.Close() })
	defer stop()
	first := make([]byte, 1)
	_ = c.SetReadDeadline(time.Now().Add(headerTimeout))
	if _, err := io.ReadFull(c.Conn, first); err != nil {
		c.Close()
		return
	}
	c.unread = first
	var sorted net.Conn = c
	if first[0] == tlsHandshake {
		sorted = tls.Server(c, g.tls)
	}
	select {
	case g.admitted <- sorted:
	case <-g.ctx.Done():
		c.Close()
	}
}

func (g *gate) Accept() (net.Conn, error) {
	select {
	case c := <-g.admitted:
		return c, nil
	case <-g.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (g *gate) Addr() net.Addr { return g.listeners[0].Addr() }

func (g *gate) Close() (err error) {
	g.shut()
	for _, listener := range g.listeners {
		err = errors.Join(err, listener.Close())
	}
	g.tasks.Wait()
	return err
}

type connKey struct{}

// withConn lets a request's handler reach the connection beneath its TLS.
func withConn(ctx context.Context, c net.Conn) context.Context {
	if secure, ok := c.(*tls.Conn); ok {
		return context.WithValue(ctx, connKey{}, secure.NetConn())
	}
	return ctx
}

// conn is a client's connection, beneath any TLS.
type conn struct {
	link.Corked
	gate   *gate
	client netip.Addr
	unread []byte
	closed sync.Once
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.unread) > 0 {
		n := copy(p, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	}
	return c.Conn.Read(p)
}

func (c *conn) Close() error {
	c.closed.Do(func() {
		c.gate.mu.Lock()
		defer c.gate.mu.Unlock()
		c.gate.quota.give(c.client)
	})
	return c.Conn.Close()
}
