package link

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
	"github.com/hashicorp/yamux"
)

const (
	// Both ends drop a half-open link within pingEvery + replyTimeout.
	pingEvery    = 15 * time.Second
	replyTimeout = 10 * time.Second
	// laneWindow is what a download can have in flight, and so what a client that
	// stops reading can make a main hold.
	laneWindow = 1 << 20
)

// Conn is one link.
type Conn struct {
	session *yamux.Session
	bulk    bulkLane
	tickets sync.Map // a main's open visits that have no express yet
	dial    Dial     // of a broker's lane

	// Of a broker's last ping.
	delay      atomic.Int64
	unanswered atomic.Bool
}

// Client makes a link of the broker's end of a WebSocket.
func Client(ws *websocket.Conn) (*Conn, error) {
	c, err := newConn(unpinging(yamux.Client), &byteStream{ws: ws}, 0)
	if err == nil {
		go c.keepPinging()
	}
	return c, err
}

// Server makes a link of the main's end of a WebSocket. It only listens for the
// broker's pings: its own would double an idle fleet's traffic.
func Server(ws *websocket.Conn) (*Conn, error) {
	return newConn(unpinging(yamux.Server), &byteStream{ws: ws, pinged: true}, 0)
}

// end is yamux.Client or yamux.Server.
type end func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)

func newConn(side end, stream io.ReadWriteCloser, window uint32) (*Conn, error) {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout = pingEvery, replyTimeout
	config.StreamCloseTimeout = replyTimeout
	config.MaxStreamWindowSize = max(config.MaxStreamWindowSize, window)
	config.LogOutput = io.Discard
	session, err := side(stream, config)
	if err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return &Conn{session: session, bulk: bulkLane{turn: make(chan struct{}, 1), joined: make(chan *Conn, 1)}}, nil
}

// Close ends the link and all its streams.
func (c *Conn) Close() { _ = c.session.Close() }

// byteStream joins a WebSocket's messages into one stream of bytes.
type byteStream struct {
	ws      *websocket.Conn
	pinged  bool // so silence means that the other end is gone
	message io.Reader
	header  []byte // held back until its data is written
}

func (b *byteStream) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if b.pinged {
			_ = b.ws.SetReadDeadline(time.Now().Add(pingEvery + replyTimeout)) // it fails as the read then does
		}
		if b.message == nil {
			if _, b.message, err = b.ws.NextReader(); err != nil {
				return 0, err
			}
		}
		if n, err = b.message.Read(p); errors.Is(err, io.EOF) {
			b.message, err = nil, nil
		}
	}
	return n, err
}

// Write joins a header to its data, which yamux writes apart. That halves the
// packets, and the times that the other end wakes, for each keystroke.
func (b *byteStream) Write(p []byte) (int, error) {
	if len(b.header) == 0 && len(p) == frameHeader && announced(p) > 0 {
		b.header = append(b.header, p...)
		return len(p), nil
	}
	message := joined.Get().(*[]byte)
	defer joined.Put(message)
	*message = append(append((*message)[:0], b.header...), p...)
	b.header = b.header[:0]
	if err := b.ws.WriteMessage(websocket.BinaryMessage, *message); err != nil {
		return 0, err
	}
	return len(p), nil
}

// joined lends buffers, so that an idle link holds none.
var joined = sync.Pool{New: func() any { return new([]byte) }}

const frameHeader = 12

// announced returns how much data follows a header, which yamux's specification
// lays out as version, type (0 is data), flags, stream and length.
func announced(header []byte) int {
	if header[1] != 0 {
		return 0
	}
	return int(binary.BigEndian.Uint32(header[8:]))
}

func (b *byteStream) Close() error { return b.ws.Close() }
