package link

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/hashicorp/yamux"
)

// LaneProtocol is what a request to Path upgrades to, to be a lane of the link
// that its machine already has. It is yamux straight on TLS: a WebSocket's
// framing and masking would cost a download two more passes over each byte.
const LaneProtocol = "regent-lane"

// Upgraded is a broker's end of a connection that has left HTTP.
type Upgraded struct {
	io.ReadWriteCloser
	beneath *Corked
}

// Dial is Upgrade to one main, with the key that the machine has by then: a lane
// may outlast the one that it was dialled with.
type Dial func(context.Context, http.Header) (Upgraded, error)

// DialLane dials a lane, and later its expresses. ctx bounds only the dialling.
func DialLane(ctx context.Context, dial Dial) (*Conn, error) {
	conn, err := dial(ctx, http.Header{"Upgrade": {LaneProtocol}})
	if err != nil {
		return nil, err
	}
	lane, err := newConn(yamux.Client, newBatched(conn, conn.beneath), 0)
	if err == nil {
		lane.dial = dial
	}
	return lane, err
}

// Upgrade asks the main at address for the protocol that header names. If the main
// refuses, the error is what refusal makes of its reply.
func Upgrade(ctx context.Context, address string, config *tls.Config, header http.Header, refusal func(*http.Response) error) (Upgraded, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+Path, nil)
	if err != nil {
		return Upgraded{}, err
	}
	request.Header = header
	header.Set("Connection", "Upgrade")
	beneath := &Corked{}
	transport := &http.Transport{TLSClientConfig: config, DialContext: func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		if beneath.Conn, err = (&net.Dialer{}).DialContext(ctx, network, address); err != nil {
			return nil, err
		}
		return beneath, nil
	}}
	defer transport.CloseIdleConnections()
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return Upgraded{}, err
	}
	upgraded, ok := reply.Body.(io.ReadWriteCloser)
	if !ok {
		defer reply.Body.Close()
		return Upgraded{}, refusal(reply)
	}
	return Upgraded{upgraded, beneath}, nil
}

// AcceptLane answers a request for LaneProtocol.
func AcceptLane(w http.ResponseWriter) (*Conn, error) {
	conn, _, err := http.NewResponseController(w).Hijack() // a broker sends nothing ahead of the answer
	if err != nil {
		return nil, err
	}
	if err := switchTo(LaneProtocol, conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return newConn(yamux.Server, newBatched(conn, nil), laneWindow)
}

func switchTo(protocol string, conn net.Conn) error {
	_, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n")
	return err
}
