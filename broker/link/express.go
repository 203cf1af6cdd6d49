package link

import (
	"context"
	"errors"
	"io"
	"net/http"
)

// A long download leaves the lane for an express: a connection of its own, which the
// broker dials. The kernel then sizes its window to the path, each byte is copied
// three times fewer, and no small reply waits behind it.
const (
	// ExpressProtocol is what a request to Path upgrades to, to be an express.
	ExpressProtocol = "regent-express"
	ticketHeader    = "Regent-Ticket"
	// expressAfter is how much must come without a pause. It repays a handshake.
	expressAfter = 4 << 20
)

// expressRoom bounds a process's expresses, and so what stalled clients can make its
// kernel hold. Further downloads stay in the lane.
var expressRoom = make(chan struct{}, 64)

// express is the broker's end.
type express Upgraded

func (e express) Write(p []byte) (n int, err error) {
	err = e.beneath.Together(len(p), func() (err error) {
		n, err = e.ReadWriteCloser.Write(p)
		return err
	})
	return n, err
}

// Close does not wait to say goodbye, as TLS would.
func (e express) Close() error { return e.beneath.Close() }

func (d Dial) express(ctx context.Context, ticket string) (io.WriteCloser, error) {
	conn, err := d(ctx, http.Header{"Upgrade": {ExpressProtocol}, ticketHeader: {ticket}})
	return express(conn), err
}

// AcceptExpress answers a request for ExpressProtocol from c's machine, and returns
// once the express has ended. If it refuses, it has written nothing.
func (c *Conn) AcceptExpress(w http.ResponseWriter, r *http.Request) error {
	select {
	case expressRoom <- struct{}{}:
		defer func() { <-expressRoom }()
	default:
		return ErrCrowded
	}
	held, found := c.tickets.LoadAndDelete(r.Header.Get(ticketHeader))
	if !found {
		return errors.New("that ticket is unknown, or was used")
	}
	port := held.(*portConn)
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer conn.Close()
	port.express <- conn // before the broker can hear the answer, and say that it has moved
	if switchTo(ExpressProtocol, conn) == nil {
		select {
		case <-port.closed:
		case <-port.stream.Cut():
		}
	}
	return nil
}
