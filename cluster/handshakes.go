package cluster

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A handshake costs about a millisecond, so a fleet that reconnects at once
	// leaves most of a core to the pulse.
	handshakeRate  = 300
	handshakeBurst = 32
	// handshakeQueue is below a broker's patience, so none is served after it left.
	handshakeQueue = 5 * time.Second
)

// handshakes paces the brokers' handshakes, and computes one at a time, so that
// a main too slow for the pace turns callers away and does not drown.
type handshakes struct {
	limiter *rate.Limiter
	turn    chan struct{}
}

func newHandshakes() handshakes {
	return handshakes{rate.NewLimiter(handshakeRate, handshakeBurst), make(chan struct{}, 1)}
}

// admit waits for the turn of a hello on a pacedConn, and fails if that is too
// far off. A peer never waits.
func (h handshakes) admit(ctx context.Context, hello *tls.ClientHelloInfo) error {
	conn, paced := hello.Conn.(*pacedConn)
	if !paced || slices.ContainsFunc(hello.SupportedProtos, func(proto string) bool { return proto != protoHTTP }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeQueue)
	defer cancel()
	if err := h.limiter.Wait(ctx); err != nil {
		return err
	}
	select {
	case h.turn <- struct{}{}:
		conn.turn.Store(&h.turn)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pacedConn gives up its turn when the main has its answer or its alert ready,
// before any wait on the network. So a caller that stalls holds up no other.
type pacedConn struct {
	net.Conn
	turn atomic.Pointer[chan struct{}]
}

func (c *pacedConn) Write(p []byte) (int, error) {
	c.yield()
	return c.Conn.Write(p)
}

func (c *pacedConn) yield() {
	if turn := c.turn.Swap(nil); turn != nil {
		<-*turn
	}
}
