package link

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

var (
	// Publish tells a broker all the ports that any main may reach on it.
	Publish = Command[PortList, struct{}]{"publish"}
	// Reach connects to a published port. After a Refusal that is empty, the main
	// sends plain bytes, and the broker chunks: a length and then that many bytes.
	// Only a chunk of none is a clean end.
	Reach = Query[int, Refusal]{"reach"}
)

// PortList is a machine's published ports. A broker that wakes from a pause finds
// several lists waiting and takes them in any order, so each says which it is.
type PortList struct {
	By     Authority `json:"by"`
	Serial uint64    `json:"serial"` // rises with each list of one authority
	Ports  []int     `json:"ports"`
}

// Refusal is why a port could not be reached.
type Refusal string

// The refusals.
const (
	ErrUnpublished Refusal = "the leader has not published that port"
	ErrOffLimits   Refusal = "the broker's --ports does not allow that port"
	ErrNotListened Refusal = "nothing listens on that port, on 127.0.0.1 or ::1"
	ErrCrowded     Refusal = "the machine has too many connections open"
)

func (r Refusal) Error() string { return string(r) }

const (
	// deafTimeout frees a connection whose server has stopped reading, since the
	// main's hanging up is queued behind what it sent.
	deafTimeout = 5 * time.Minute
	chunkHeader = 4
	// A connection holds a large buffer only while its data comes faster than a
	// small one takes it.
	smallChunk, largeChunk = 8 << 10, 128 << 10
)

var largeChunks = sync.Pool{New: func() any { return new([largeChunk]byte) }}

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
	s, err := Reach.Open(ctx, lane, port)
	if err != nil {
		return nil, err
	}
	var refusal Refusal
	if err = s.Receive(&refusal); err == nil && refusal != "" {
		err = refusal
	} else if err == nil && !s.unbind() {
		err = ctx.Err()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return &portConn{Conn: s.raw, stream: s}, nil
}

// portConn is the main's end of Reach.
type portConn struct {
	net.Conn
	stream *Stream
	header [chunkHeader]byte
	left   uint32 // of the present chunk
	ended  bool
}

func (c *portConn) Read(p []byte) (n int, err error) {
	if c.left == 0 && !c.ended {
		if _, err = io.ReadFull(c.stream, c.header[:]); err == nil {
			c.left = binary.BigEndian.Uint32(c.header[:])
			c.ended = c.left == 0
		}
	}
	if c.ended {
		return 0, io.EOF
	} else if err == nil {
		n, err = c.stream.Read(p[:min(len(p), int(min(c.left, largeChunk)))])
		c.left -= uint32(n)
	}
	if errors.Is(err, io.EOF) { // which is also how a lost link reads
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (c *portConn) Close() error {
	c.stream.Close()
	return nil
}

// ServePort is the broker's end of Reach. It returns, having closed conn, once
// the main has hung up, either side has failed or ctx has ended.
func ServePort(ctx context.Context, main *Stream, conn net.Conn) {
	cut := func() { conn.Close(); main.abort() }
	defer context.AfterFunc(ctx, cut)()
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cut()
	if main.Send(Refusal("")) != nil {
		return
	}
	// After a clean end the stream stays open: one that is closed is soon reset,
	// with whatever a slow client has yet to read.
	sending.Go(func() {
		err := relayChunks(conn, func(chunk []byte) error {
			binary.BigEndian.PutUint32(chunk, uint32(len(chunk)-chunkHeader))
			_, err := main.Write(chunk)
			return err
		})
		if errors.Is(err, io.EOF) {
			_, err = main.Write(make([]byte, chunkHeader))
		}
		if err != nil {
			cut()
		}
	})
	// A server may answer and close before it has read all. Its answer still counts.
	_ = relayChunks(main, func(chunk []byte) error {
		_ = conn.SetWriteDeadline(time.Now().Add(deafTimeout))
		if _, err := conn.Write(chunk[chunkHeader:]); errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		return nil
	})
}

// relayChunks hands send each read, after room for a header, until either fails.
func relayChunks(from io.Reader, send func(chunk []byte) error) error {
	relay := func(buffer []byte) (busy bool, _ error) {
		n, err := from.Read(buffer[chunkHeader:])
		if n > 0 {
			err = errors.Join(err, send(buffer[:chunkHeader+n]))
		}
		return n >= smallChunk-chunkHeader, err
	}
	for small := make([]byte, smallChunk); ; {
		busy, err := relay(small)
		if busy {
			large := largeChunks.Get().(*[largeChunk]byte)
			for busy && err == nil {
				busy, err = relay(large[:])
			}
			largeChunks.Put(large)
		}
		if err != nil {
			return err
		}
	}
}
