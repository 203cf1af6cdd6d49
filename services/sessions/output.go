package sessions

import (
	"context"
	"net/http"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

const (
	// linkWait covers a broker's redial of a main that has just started.
	linkWait = 1500 * time.Millisecond
	// betweenAttempts paces a reader who waits for a restart.
	betweenAttempts = 250 * time.Millisecond
	// brokerTimeout is how long a broker may take over one request.
	brokerTimeout = 30 * time.Second
)

type outputRequest struct {
	ID     api.Name `param:"id" json:"-"`
	Offset int64    `param:"offset" json:"-" validate:"min=0"`
	Wait   int      `param:"wait" json:"-" validate:"min=0,max=60"` // seconds
	Last   int64    `param:"last" json:"-" validate:"min=0"`        // bytes
}

// Reach returns this main's link to a session's machine, or a problem.
func (s *Service) Reach(ctx context.Context, session Session) (*link.Conn, error) {
	l := s.Links.Get(session.MachineID)
	if l == nil {
		// Nobody is kept waiting for a machine that has long been off. If that cannot be read, it may be on.
		off, _ := authority.Value[bool](ctx, s.DB, `SELECT true FROM machines WHERE id = $1 AND offline_since < now() - interval '1 minute'`, session.MachineID)
		if !off {
			ctx, cancel := context.WithTimeout(ctx, linkWait)
			defer cancel()
			l = s.Links.Await(ctx, session.MachineID)
		}
	}
	if l == nil {
		return nil, api.Errorf(http.StatusBadGateway, "machine %s, which holds the session, is offline", session.Machine)
	}
	return l.Conn, nil
}

// output reads from the machine, over this main's own link.
func (s *Service) output(ctx context.Context, c *api.Call, in outputRequest) (link.Output, error) {
	session, err := s.Find(ctx, c, in.ID, View)
	if err != nil {
		return link.Output{}, err
	}
	if session.ArchivedAt != nil {
		return link.Output{}, api.Errorf(http.StatusGone, "session %s is archived, and its output deleted", session.ID)
	} else if session.State == link.Cancelled && session.StartedAt == nil {
		return link.Output{Ended: true}, nil // its machine may never have heard of it
	}
	conn, err := s.Reach(ctx, session)
	if err != nil {
		return link.Output{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(in.Wait)*time.Second+brokerTimeout)
	defer cancel()
	var out link.Output
	if conn, err = conn.Bulk(ctx); err == nil {
		out, err = link.ReadOutput.Call(ctx, conn, link.OutputRequest{ID: session.ID, Offset: in.Offset, WaitSeconds: in.Wait, Last: in.Last})
	}
	if err != nil {
		return link.Output{}, api.Errorf(http.StatusBadGateway, "machine %s did not give the output: %v", session.Machine, err)
	}
	switch {
	case session.State.Final(): // also if its folder was deleted by hand
		out.Ended = len(out.Data) == 0
	case out.Ended && session.Restart != Never: // only this attempt has
		out.Ended = false
		cluster.Sleep(ctx, min(time.Duration(in.Wait)*time.Second, betweenAttempts))
	}
	return out, nil
}
