package broker

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/broker/link"
)

// forward connects to a port while the session runs. It reaches loopback and
// nothing else.
func (s *sessions) forward(ctx context.Context, in link.Port, main *link.Stream) error {
	folder, err := s.folder(in.Session)
	if err != nil {
		return err
	}
	if status, err := folder.Status(); err != nil {
		return err
	} else if status.State != link.Running {
		return main.Send(link.NotRunning)
	}
	conn := dialLoopback(ctx, in.Number)
	if conn == nil {
		return main.Send(link.NoListener)
	}
	if err := main.Send(link.Granted); err != nil {
		return errors.Join(err, conn.Close())
	}
	channel := link.Framed(main)
	if splice(ctx, conn, channel, main.Close) == nil && channel.Signal(link.Signal{Type: link.SignalEnd}) == nil {
		// A stream that is closed here is soon reset, with whatever a slow client
		// has yet to read.
		_, _ = io.Copy(io.Discard, main)
	}
	return nil // an error frame would land among the channel's bytes
}

func dialLoopback(ctx context.Context, port int) *net.TCPConn {
	for _, host := range []string{"127.0.0.1", "::1"} {
		if conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil {
			return conn.(*net.TCPConn)
		}
	}
	return nil
}

// splice joins conn to the channel until both have said all, and closes conn.
func splice(ctx context.Context, conn *net.TCPConn, channel link.Channel, abort func()) error {
	defer conn.Close()
	cut := func() { link.Reset(conn); abort() }
	defer context.AfterFunc(ctx, cut)()
	orCut := func(err error) error {
		if err != nil {
			cut()
		}
		return err
	}
	var copying errgroup.Group
	copying.Go(func() error { return orCut(link.Pour(channel, conn)) })
	copying.Go(func() error { return orCut(link.Drain(conn, channel)) })
	done := make(chan error, 1)
	go func() { done <- copying.Wait() }()
	for pulse := time.Tick(link.PulseEvery); ; {
		select {
		case <-pulse:
			_ = orCut(channel.Signal(link.Signal{Type: link.SignalPulse})) // the copies fail too
		case err := <-done:
			return err
		}
	}
}
