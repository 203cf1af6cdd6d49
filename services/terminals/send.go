package terminals

import (
	"context"
	"errors"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/sessions"
)

// Input is something to type: Text, then Data, then Enter if that is asked for.
type Input struct {
	ID       api.Name `param:"id" json:"-"`
	Text     string   `json:"text,omitempty"`
	Data     []byte   `json:"data,omitempty"` // for what JSON cannot hold as text
	Enter    bool     `json:"enter,omitempty"`
	Takeover bool     `json:"takeover,omitempty"`
}

// Sent says how much was typed.
type Sent struct {
	Bytes int `json:"bytes"`
}

// send leaves it to the machine to say that the session has ended, since only
// the machine knows whether an earlier try of this very input is what ended it.
func (s *Service) send(ctx context.Context, c *api.Change, in Input) (Sent, error) {
	data := append([]byte(in.Text), in.Data...)
	if in.Enter {
		data = append(data, '\r')
	}
	if len(data) == 0 {
		return Sent{}, api.Invalid("there is nothing to type; give text, data or enter")
	}
	session, err := s.Sessions.Find(ctx, &c.Call, in.ID, sessions.Control)
	if err != nil {
		return Sent{}, err
	}
	c.Subject = subject(session, in.Takeover)
	writer := link.Writer{Person: c.Caller.ID, Name: c.Caller.Name, Takeover: in.Takeover}
	c.Once(func(ctx context.Context, id string) error {
		conn, err := s.Sessions.Reach(ctx, session)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
		defer cancel()
		outcome, failure := link.Send.Call(ctx, conn, machines.AuthorityOf(c.Term), link.Input{Session: session.ID, ID: id, Writer: writer, Data: data})
		err = explain(session, outcome, failure)
		if problem, ok := errors.AsType[*api.Problem](err); ok {
			problem.Unknown = failure != nil
		}
		return err
	})
	return Sent{len(data)}, nil
}
