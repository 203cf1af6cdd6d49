package client

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
)

// socketSilence is how long a machine's pulse may be missed.
const socketSilence = 8 * link.PulseEvery

// socket is an open WebSocket to one main.
type socket struct {
	link.Channel
	ws   *websocket.Conn
	main string
}

// Next gives up on a connection that has died without closing.
func (s *socket) Next() ([]byte, *link.Signal, error) {
	_ = s.ws.SetReadDeadline(time.Now().Add(socketSilence)) // the read fails too
	return s.Channel.Next()
}

// forLeader makes a watch wait for a rival that leads.
var forLeader = request{key: "socket"}

// connect opens a WebSocket at whichever main will have it.
func (c *Client) connect(ctx context.Context, path string, r request) (s *socket, err error) {
	err = c.persist(ctx, r, func(ctx context.Context, main string) (err error) {
		s, err = c.dial(ctx, main, path)
		return err
	})
	if outage, ok := errors.AsType[*OutageError](err); ok {
		outage.Unknown = false // a socket that never opened did nothing
	}
	return s, err
}

func (c *Client) dial(ctx context.Context, main, path string) (*socket, error) {
	transport := c.http.Transport.(*http.Transport)
	unbind := func() bool { return true }
	dialer := websocket.Dialer{TLSClientConfig: transport.TLSClientConfig, WriteBufferSize: link.MaxData}
	dialer.NetDialContext = func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := transport.DialContext(ctx, network, address)
		if err == nil { // the dialer does not watch ctx while it awaits the reply
			unbind = context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}
	ws, reply, err := dialer.DialContext(ctx, "wss"+strings.TrimPrefix(main, "https")+path, http.Header{"Authorization": {"Bearer " + c.token}})
	if reply != nil {
		defer reply.Body.Close()
	}
	switch {
	case !unbind():
		return nil, ctx.Err()
	case errors.Is(err, websocket.ErrBadHandshake):
		problem := api.Errorf(reply.StatusCode, "%s answered %s", main, reply.Status)
		_ = json.NewDecoder(reply.Body).Decode(problem) // a proxy's error page leaves the words above
		return nil, problem
	case err != nil:
		return nil, err
	}
	return &socket{link.OverWebSocket(ws), ws, main}, nil
}

// use runs fn and closes the socket. It closes it sooner if ctx ends, or if the
// socket's main falls silent while another leads.
func (c *Client) use(ctx context.Context, s *socket, fn func(context.Context) error) error {
	defer s.ws.Close()
	rival, err := c.watched(ctx, s.main, forLeader, func(ctx context.Context, _ string) error {
		defer context.AfterFunc(ctx, func() { s.ws.Close() })()
		return fn(ctx)
	})
	if rival != "" {
		c.mains.leave(s.main, rival)
	}
	return err
}
