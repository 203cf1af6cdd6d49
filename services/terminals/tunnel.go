package terminals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/sessions"
)

const (
	// brokerTimeout is how long a broker may take to answer a request.
	brokerTimeout = 20 * time.Second
	grantsEvery   = time.Second
	// closeTimeout is all that a client who has stopped reading can add to its stay.
	closeTimeout = 200 * time.Millisecond
)

type portRequest struct {
	ID   api.Name `param:"id" json:"-"`
	Port int      `param:"port" json:"-" validate:"min=1,max=65535"`
}

func (s *Service) forward(ctx context.Context, c *api.Call, in portRequest) (api.Tunnel, error) {
	session, err := s.Sessions.Find(ctx, c, in.ID, sessions.Control)
	if err != nil {
		return api.Tunnel{}, err
	}
	return s.tunnel(ctx, c, session, fmt.Sprintf("%s:%d", session.ID, in.Port), func(ctx context.Context, conn *link.Conn, term *authority.Term) (*link.Stream, error) {
		lane, err := conn.Bulk(ctx)
		if err != nil {
			return nil, err
		}
		return link.Forward.Open(ctx, lane, machines.AuthorityOf(term), link.Port{Session: session.ID, Number: in.Port})
	})
}

// tunnel joins a WebSocket to the stream that open returns. What a client will
// retry is refused here, where it leaves no audit row.
func (s *Service) tunnel(ctx context.Context, c *api.Call, session sessions.Session, subject string,
	open func(context.Context, *link.Conn, *authority.Term) (*link.Stream, error),
) (api.Tunnel, error) {
	if session.State == link.Pending || session.State.Final() {
		return api.Tunnel{}, notRunning(session)
	}
	conn, err := s.Sessions.Reach(ctx, session)
	if err == nil && conn.Room() != nil {
		err = explain(session, "", link.ErrCrowded)
	}
	return api.Tunnel{Subject: subject, Serve: func(ctx context.Context, term *authority.Term, accept func() *websocket.Conn) error {
		var checking sync.WaitGroup
		defer checking.Wait()
		ctx, end := context.WithCancelCause(ctx)
		defer end(nil)
		if c.Caller.SeesOnly() != "" {
			checking.Go(func() { end(s.awaitWithdrawal(ctx, c, session)) })
		}
		silent := time.AfterFunc(brokerTimeout, func() { end(nil) })
		var outcome link.Outcome
		stream, err := open(ctx, conn, term)
		if err == nil {
			defer stream.Close()
			err = stream.Receive(&outcome)
		}
		silent.Stop()
		if err := explain(session, outcome, err); err != nil {
			return err
		}
		if ws := accept(); ws != nil {
			relay(ctx, ws, stream)
		}
		return nil
	}}, err
}

// awaitWithdrawal returns a problem once an operator has lost a grant that the
// session needs. A database that cannot say ends nothing.
func (s *Service) awaitWithdrawal(ctx context.Context, c *api.Call, session sessions.Session) error {
	for tick := time.Tick(grantsEvery); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return ctx.Err()
		}
		_, err := s.Sessions.Find(ctx, c, api.Name(session.ID), sessions.View)
		if _, refused := errors.AsType[*api.Problem](err); refused {
			return api.Forbidden("session %s is no longer granted to you", session.ID)
		}
	}
}

// relay returns once either end has gone, the link has, or ctx ends. Neither
// direction holds more than one message, so a slow reader costs no memory here.
func relay(ctx context.Context, ws *websocket.Conn, stream *link.Stream) {
	var copying sync.WaitGroup
	defer copying.Wait()
	relaying, end := context.WithCancelCause(ctx)
	defer end(nil)
	client, machine := link.OverWebSocket(ws), link.Framed(stream)
	copying.Go(func() { end(link.Relay(machine, client)) })
	copying.Go(func() { end(link.Relay(client, machine)) })
	select {
	case <-relaying.Done():
	case <-stream.Cut(): // which a copy that waits for the client would not notice
	}
	// The end of ctx also breaks the stream, and a copy may report that first.
	cause := cmp.Or(context.Cause(ctx), context.Cause(relaying))
	_ = ws.WriteControl(websocket.CloseMessage, farewell(cause), time.Now().Add(closeTimeout)) // it may have gone
	ws.Close()
	stream.Close()
}

// farewell tells a browser, which cannot read a refused handshake, whether to come back.
func farewell(cause error) []byte {
	if problem, ok := errors.AsType[*api.Problem](cause); ok {
		return websocket.FormatCloseMessage(4000+problem.Status, problem.Title)
	} else if errors.Is(cause, link.ErrMalformed) {
		return websocket.FormatCloseMessage(websocket.ClosePolicyViolation, cause.Error())
	}
	return websocket.FormatCloseMessage(websocket.CloseServiceRestart, "")
}
