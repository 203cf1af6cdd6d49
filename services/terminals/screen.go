package terminals

import (
	"context"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/screen"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

// maxPaint is well above two screens of the largest usual size, in colour.
const maxPaint = 4 << 20

// Screen is what a session's terminal shows now, as plain text.
type Screen struct {
	Text string `json:"text"`
}

type screenRequest struct {
	ID api.Name `param:"id" json:"-"`
}

// screen watches a terminal for as long as its first paint takes.
func (s *Service) screen(ctx context.Context, c *api.Call, in screenRequest) (Screen, error) {
	session, err := s.Sessions.Find(ctx, c, in.ID, sessions.View)
	if err != nil {
		return Screen{}, err
	} else if session.State == link.Pending || session.State.Final() {
		return Screen{}, notRunning(session)
	}
	conn, err := s.Sessions.Reach(ctx, session)
	if err != nil {
		return Screen{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	var outcome link.Outcome
	stream, err := link.View.Open(ctx, conn, link.Attachment{Session: session.ID})
	if err == nil {
		defer stream.Close()
		err = stream.Receive(&outcome)
	}
	var paint []byte
	for machine := link.Framed(stream); err == nil && outcome == link.Granted && len(paint) < maxPaint; {
		data, signal, failure := machine.Next()
		if paint, err = append(paint, data...), failure; signal != nil && (signal.Type == link.SignalLive || signal.Type == link.SignalEnd) {
			break
		}
	}
	return Screen{screen.Painted(paint)}, explain(session, outcome, err)
}
