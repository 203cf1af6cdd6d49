package link

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
)

// DialPort connects to a published port. ctx bounds only the connecting.
func (c *Conn) DialPort(ctx context.Context, port int) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	lane, err := c.Bulk(ctx)
	if err != nil {
		return nil, err
	}
	if lane.session.NumStreams() >= maxStreams*3/4 { // the rest is for port-forwards, and for dials that race
		return nil, ErrCrowded
	}
	visit := Visit{Port: port, Ticket: rand.Text()}
	s, err := Reach.Open(ctx, lane, visit)
	if err != nil {
		return nil, err
	}
	conn := &portConn{Conn: s.raw, stream: s, from: s, express: make(chan io.Reader, 1), closed: make(chan struct{})}
	conn.hangUp = sync.OnceFunc(func() {
		c.tickets.Delete(visit.Ticket)
		close(conn.closed)
		s.Close()
	})
	c.tickets.Store(visit.Ticket, conn)
	var refusal Refusal
	if err = s.Receive(&refusal); err == nil && refusal != "" {
		err = refusal
	} else if err == nil && !s.unbind() {
		err = ctx.Err()
	}
	if err != nil {
		conn.hangUp()
		return nil, err
	}
	return conn, nil
}

// portConn is the main's end of Reach.
type portConn struct {
	net.Conn
	stream  *Stream
	express chan io.Reader
	closed  chan struct{}
	hangUp  func()

	from   io.Reader // the stream, or its express
	header [chunkHeader]byte
	left   uint32 // of the present chunk
	ended  bool
}

func (c *portConn) Read(p []byte) (n int, err error) {
	for c.left == 0 && !c.ended && err == nil {
		err = c.nextChunk()
	}
	if c.ended {
		return 0, io.EOF
	} else if err == nil {
		n, err = io.ReadFull(c.from, p[:min(int64(len(p)), int64(c.left))]) // the broker has all of a chunk before it sends any
		c.left -= uint32(n)
	}
	if errors.Is(err, io.EOF) { // which is also how a lost link reads
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (c *portConn) nextChunk() error {
	if _, err := io.ReadFull(c.from, c.header[:]); err != nil {
		return err
	}
	length := binary.BigEndian.Uint32(c.header[:])
	if length != chunkMoved {
		c.left, c.ended = length, length == 0
		return nil
	}
	select {
	case c.from = <-c.express:
		return nil
	default:
		return errors.New("the broker moved to an express that it had not dialled")
	}
}

func (c *portConn) Close() error {
	c.hangUp()
	return nil
}
