package link

import (
	"errors"
	"io"
	"time"

	"github.com/gorilla/websocket"
	"github.com/hashicorp/yamux"
)

const (
	// Both ends drop a half-open link within pingEvery + replyTimeout.
	pingEvery    = 10 * time.Second
	replyTimeout = 10 * time.Second
)

// Conn is one link.
type Conn struct{ session *yamux.Session }

// Client makes a link of the broker's end of a WebSocket.
func Client(ws *websocket.Conn) (*Conn, error) { return newConn(yamux.Client, ws) }

// Server makes a link of the main's end of a WebSocket.
func Server(ws *websocket.Conn) (*Conn, error) { return newConn(yamux.Server, ws) }

func newConn(side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error), ws *websocket.Conn) (*Conn, error) {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout = pingEvery, replyTimeout
	config.StreamCloseTimeout = replyTimeout
	config.LogOutput = io.Discard
	session, err := side(&byteStream{ws: ws}, config)
	if err != nil {
		return nil, errors.Join(err, ws.Close())
	}
	return &Conn{session}, nil
}

// Close ends the link and all its streams.
func (c *Conn) Close() { _ = c.session.Close() }

// byteStream joins a WebSocket's messages into one stream of bytes.
type byteStream struct {
	ws      *websocket.Conn
	message io.Reader
}

func (b *byteStream) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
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

func (b *byteStream) Write(p []byte) (int, error) {
	if err := b.ws.WriteMessage(websocket.BinaryMessage, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (b *byteStream) Close() error { return b.ws.Close() }
