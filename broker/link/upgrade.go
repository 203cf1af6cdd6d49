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

// dialer is how a broker reaches one main.
type dialer struct {
	address string
	config  *tls.Config
	refusal func(*http.Response) error
}

// DialLane dials a lane to the main at address. ctx bounds only the dialling.
// If the main refuses, the error is what refusal makes of its reply.
func DialLane(ctx context.Context, address string, config *tls.Config, refusal func(*http.Response) error) (*Conn, error) {
	d := dialer{address, config, refusal}
	conn, beneath, err := d.upgrade(ctx, http.Header{"Upgrade": {LaneProtocol}})
	if err != nil {
		return nil, err
	}
	lane, err := newConn(yamux.Client, newBatched(conn, beneath), 0)
	if err == nil {
		lane.dialer = d
	}
	return lane, err
}

func (d dialer) upgrade(ctx context.Context, header http.Header) (io.ReadWriteCloser, *Corked, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+d.address+Path, nil)
	if err != nil {
		return nil, nil, err
	}
	request.Header = header
	header.Set("Connection", "Upgrade")
	beneath := &Corked{}
	transport := &http.Transport{TLSClientConfig: d.config, DialContext: func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		if beneath.Conn, err = (&net.Dialer{}).DialContext(ctx, network, address); err != nil {
			return nil, err
		}
		return beneath, nil
	}}
	defer transport.CloseIdleConnections()
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	upgraded, ok := reply.Body.(io.ReadWriteCloser)
	if !ok {
		defer reply.Body.Close()
		return nil, nil, d.refusal(reply)
	}
	return upgraded, beneath, nil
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
