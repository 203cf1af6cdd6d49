package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"
)

// One port carries everything. TLS's protocol negotiation tells the kinds apart,
// and those between peers by their version too.
const (
	protoRaft  = "regent-raft"
	protoPulse = "regent-pulse"
	protoTick  = "regent-tick"
	protoAsk   = "regent-ask"
	protoHTTP  = "http/1.1"
)

const (
	// peerTimeout bounds a dial or one exchange with a peer, and so how long a
	// healed partition can go unnoticed.
	peerTimeout = 2 * time.Second
	// handshakeTimeout frees the port of callers that connect and say nothing.
	handshakeTimeout = 10 * time.Second
)

// HTTPListener yields the connections to the main's port that are not from
// peers. They are TLS connections whose handshake has ended.
func (n *Node) HTTPListener() net.Listener { return n.http }

func (n *Node) serverTLS() *tls.Config {
	public := &tls.Config{
		MinVersion:     tls.VersionTLS13,
		NextProtos:     []string{protoHTTP},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return n.certificate.get() },
	}
	internal := public.Clone()
	internal.NextProtos = append(offer(protoRaft, protoPulse, protoTick, protoAsk), protoHTTP)
	internal.ClientAuth = tls.VerifyClientCertIfGiven
	internal.ClientCAs = poolOf(n.keys.ca)
	pace := newHandshakes()
	public.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName == InternalName {
			return internal, pace.admit(hello.Context(), hello)
		}
		return public, nil
	}
	return public
}

func (n *Node) accept(listener net.Listener) {
	config := n.serverTLS()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, most likely
			n.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		n.tasks.Go(func() {
			paced := &pacedConn{Conn: conn}
			n.route(tls.Server(paced, config))
			paced.yield() // if it failed without a word
		})
	}
}

func (n *Node) route(conn *tls.Conn) {
	ctx, cancel := context.WithTimeout(n.ctx, handshakeTimeout)
	err := conn.HandshakeContext(ctx)
	cancel()
	state := conn.ConnectionState()
	if err != nil || state.NegotiatedProtocol == "" || state.NegotiatedProtocol == protoHTTP {
		n.http.deliver(conn) // which explains a failed handshake to plain HTTP callers
		return
	}
	id, isMain := Holder(&state, RoleMain)
	kind, _, _ := strings.Cut(state.NegotiatedProtocol, "/")
	p := n.peer(id)
	if isMain && kind == protoVersions {
		tellVersions(conn)
		return
	}
	if !isMain || p == nil {
		if _, removed := n.Roster().FindRemoved(id); isMain && removed && kind == protoPulse {
			n.dismiss(conn)
		}
		conn.Close()
		return
	}
	switch kind {
	case protoRaft:
		n.streams.deliver(bind(p.ctx, conn))
	case protoPulse:
		n.sendPulse(p, bind(p.ctx, conn))
	case protoTick:
		sendTicks(bind(p.ctx, conn))
	case protoAsk:
		n.answer(p, bind(p.ctx, conn))
	}
}

// dialPeer connects to m, and to no other holder of a main's certificate.
func dialPeer(ctx context.Context, base *tls.Config, m Main, proto string) (net.Conn, error) {
	config := base.Clone()
	config.NextProtos = offer(proto)
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if id, isMain := Holder(&state, RoleMain); !isMain || id != m.ID {
			return fmt.Errorf("%s answers with a key that is not main %s's", m.Address, m.Name)
		}
		return nil
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: peerTimeout}, Config: config}
	conn, err := dialer.DialContext(ctx, "tcp", m.Address)
	if err == nil && conn.(*tls.Conn).ConnectionState().NegotiatedProtocol == protoVersions {
		return nil, readMismatch(conn)
	}
	return conn, err
}

// boundConn closes with a context, so removing a peer cuts it off at once.
type boundConn struct {
	net.Conn
	unbind func() bool
}

func bind(ctx context.Context, conn net.Conn) net.Conn {
	return &boundConn{conn, context.AfterFunc(ctx, func() { conn.Close() })}
}

func (c *boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}

// queue is a net.Listener for connections that route has sorted out.
type queue struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newQueue(addr net.Addr) *queue {
	return &queue{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (q *queue) deliver(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.closed:
		conn.Close()
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *queue) Close() error {
	q.once.Do(func() { close(q.closed) })
	return nil
}

func (q *queue) Addr() net.Addr { return q.addr }
