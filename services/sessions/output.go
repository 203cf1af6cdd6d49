package sessions

import (
	"context"
	"net/http"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
)

const (
	// linkWait covers a broker's redial of a main that has just started.
	linkWait = 1500 * time.Millisecond
	// brokerTimeout is how long a broker may take over one request.
	brokerTimeout = 30 * time.Second
)

type outputRequest struct {
	ID     api.Name `param:"id" json:"-"`
	Offset int64    `param:"offset" json:"-" validate:"min=0"`
	Wait   int      `param:"wait" json:"-" validate:"min=0,max=60"` // seconds
}

// output reads from the machine, over this main's own link.
func (s *Service) output(ctx context.Context, c *api.Call, in outputRequest) (link.Output, error) {
	session, err := show(ctx, c, ref{in.ID})
	if err != nil {
		return link.Output{}, err
	}
	linking, cancel := context.WithTimeout(ctx, linkWait)
	defer cancel()
	l := s.Links.Await(linking, session.MachineID)
	if l == nil {
		return link.Output{}, api.Errorf(http.StatusBadGateway, "machine %s, which holds the output, is offline", session.Machine)
	}
	ctx, cancel = context.WithTimeout(ctx, time.Duration(in.Wait)*time.Second+brokerTimeout)
	defer cancel()
	out, err := link.ReadOutput.Call(ctx, l.Conn, link.OutputRequest{ID: session.ID, Offset: in.Offset, WaitSeconds: in.Wait})
	if err != nil {
		return link.Output{}, api.Errorf(http.StatusBadGateway, "machine %s did not give the output: %v", session.Machine, err)
	}
	// The folder of a session that is over may have been deleted by hand.
	out.Ended = out.Ended || session.State.Final() && len(out.Data) == 0
	return out, nil
}
