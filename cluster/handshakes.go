package cluster

import (
	"context"
	"crypto/tls"
	"slices"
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

// handshakes paces the brokers' handshakes. It counts starts rather than
// handshakes in progress, so a caller that stalls holds up no other.
type handshakes struct{ limiter *rate.Limiter }

func newHandshakes() handshakes { return handshakes{rate.NewLimiter(handshakeRate, handshakeBurst)} }

// admit waits for hello's turn, and fails at once if that is too far off. A
// peer never waits.
func (h handshakes) admit(ctx context.Context, hello *tls.ClientHelloInfo) error {
	if slices.ContainsFunc(hello.SupportedProtos, func(proto string) bool { return proto != protoHTTP }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeQueue)
	defer cancel()
	return h.limiter.Wait(ctx)
}
