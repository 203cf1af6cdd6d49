package client

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"

	"github.com/regent/regent/broker/link"
)

// Forward joins conn to a session's port, and closes it when both have finished.
// A connection that breaks, as it does when the leader changes, is reset.
func (c *Client) Forward(ctx context.Context, session string, port int, conn *net.TCPConn) error {
	defer conn.Close()
	s, err := c.connect(ctx, Path("sessions", session, "ports", strconv.Itoa(port)), forLeader)
	if err != nil {
		link.Reset(conn)
		return err
	}
	var pouring sync.WaitGroup
	defer pouring.Wait()
	pouring.Go(func() {
		if link.Pour(s, conn) != nil {
			s.ws.Close()
		}
	})
	err = c.use(ctx, s, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { link.Reset(conn) })()
		err := link.Drain(conn, s)
		for signal := (*link.Signal)(nil); err == nil && (signal == nil || signal.Type != link.SignalEnd); {
			_, signal, err = s.Next()
		}
		return err
	})
	if err != nil {
		link.Reset(conn)
		return errors.Join(ErrBroken, err)
	}
	return nil
}

// ErrBroken is a forwarded connection that opened, and was cut at either end or between.
var ErrBroken = errors.New("the connection broke")
