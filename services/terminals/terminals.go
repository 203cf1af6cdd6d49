// Package terminals connects people to the terminals and ports of sessions.
//
// A main only carries bytes: the screen, and who may write to it, are kept on
// the machine, so nothing is lost with a main. Any main opens a view. Input and
// ports go through the leader alone, are audited before they open, and end with
// its term, at the main and at the broker alike. What is typed is never stored.
package terminals

import (
	"context"
	"errors"
	"net/http"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/sessions"
)

// Service serves terminals and port-forwards.
type Service struct{ Sessions *sessions.Service }

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Socket("", api.Spec{Pattern: "GET /api/v1/sessions/{id}/view", Summary: "Watch a session's terminal", Access: api.Viewer}, s.view),
		api.Read(api.Spec{Pattern: "GET /api/v1/sessions/{id}/screen", Summary: "Read a session's screen as text", Access: api.Viewer}, s.screen),
		api.Socket("session.attach", api.Spec{Pattern: "GET /api/v1/sessions/{id}/terminal", Summary: "Work in a session's terminal", Access: api.Operator}, s.attach),
		api.Write("session.send", api.Spec{Pattern: "POST /api/v1/sessions/{id}/input", Summary: "Type into a session", Access: api.Operator}, s.send),
		api.Socket("session.forward", api.Spec{Pattern: "GET /api/v1/sessions/{id}/ports/{port}", Summary: "Connect to a session's port", Access: api.Operator}, s.forward),
	}
}

type viewRequest struct {
	ID     api.Name `param:"id" json:"-"`
	Offset int64    `param:"offset" json:"-" validate:"min=0"`
}

func (s *Service) view(ctx context.Context, c *api.Call, in viewRequest) (api.Tunnel, error) {
	session, err := s.Sessions.Find(ctx, c, in.ID, sessions.View)
	if err != nil {
		return api.Tunnel{}, err
	}
	return s.tunnel(ctx, c, session, session.ID, func(ctx context.Context, conn *link.Conn, _ *authority.Term) (*link.Stream, error) {
		return link.View.Open(ctx, conn, link.Attachment{Session: session.ID, Offset: in.Offset})
	})
}

type attachRequest struct {
	ID       api.Name `param:"id" json:"-"`
	Offset   int64    `param:"offset" json:"-" validate:"min=0"`
	Columns  *int     `param:"columns" json:"-"`
	Rows     *int     `param:"rows" json:"-"`
	Client   string   `param:"client" json:"-" validate:"max=64"`
	Takeover bool     `param:"takeover" json:"-"`
}

func (s *Service) attach(ctx context.Context, c *api.Call, in attachRequest) (api.Tunnel, error) {
	var size link.Size
	if in.Columns != nil && in.Rows != nil {
		size = link.Size{Columns: *in.Columns, Rows: *in.Rows}
	}
	if (in.Columns != nil || in.Rows != nil) && !size.Valid() {
		return api.Tunnel{}, api.Invalid("columns and rows go together, and each must be from 1 to %d", link.MaxSide)
	}
	session, err := s.Sessions.Find(ctx, c, in.ID, sessions.Control)
	if err != nil {
		return api.Tunnel{}, err
	}
	writer := &link.Writer{Person: c.Caller.ID, Name: c.Caller.Name, Client: in.Client, Takeover: in.Takeover}
	return s.tunnel(ctx, c, session, subject(session, in.Takeover), func(ctx context.Context, conn *link.Conn, term *authority.Term) (*link.Stream, error) {
		return link.Attach.Open(ctx, conn, machines.AuthorityOf(term), link.Attachment{Session: session.ID, Offset: in.Offset, Writer: writer, Size: size})
	})
}

func subject(session sessions.Session, takeover bool) string {
	if takeover {
		return session.ID + " (takeover)"
	}
	return session.ID
}

// explain turns a broker's answer into what the caller is told, if it is a refusal.
func explain(session sessions.Session, outcome link.Outcome, err error) error {
	if remote, ok := errors.AsType[*link.RemoteError](err); ok && remote.Stale {
		return authority.ErrFenced
	} else if errors.Is(err, link.ErrCrowded) {
		return api.Errorf(http.StatusTooManyRequests, "machine %s: %v", session.Machine, err)
	} else if err != nil {
		return api.Errorf(http.StatusBadGateway, "machine %s did not answer: %v", session.Machine, err)
	}
	switch outcome {
	case link.Granted:
		return nil
	case link.NotRunning:
		return notRunning(session)
	case link.Occupied:
		return api.Conflict("somebody else is typing in session %s, so nothing was typed; take over if you mean to", session.ID)
	case link.NotReading:
		return api.Conflict("session %s has yet to read its earlier input, so nothing was typed", session.ID)
	case link.NoListener:
		return api.Conflict("nothing listens on that port of machine %s's loopback", session.Machine)
	}
	return api.Conflict("machine %s refused: %.200s", session.Machine, outcome)
}

func notRunning(session sessions.Session) error {
	if session.State.Final() {
		return api.Conflict("session %[1]s has ended; `regent session logs %[1]s` shows its output", session.ID)
	}
	return api.Errorf(http.StatusServiceUnavailable, "session %s is not running at the moment", session.ID)
}
