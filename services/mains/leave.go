package mains

import (
	"context"
	"encoding/json"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// handoverTimeout covers Raft's own limit on a transfer, and the takeover.
const handoverTimeout = 5 * time.Second

// Handover is a request that another main lead: the one named, or any.
type Handover struct {
	To api.Name `json:"to,omitempty"`
}

// HandedOver says which main leads in place of which epoch's leader.
type HandedOver struct {
	To        string        `json:"to"`
	FromEpoch cluster.Epoch `json:"from_epoch"`
}

// Removal says what a removed main knew.
type Removal struct {
	Main   cluster.Main `json:"main"`
	Rotate []Exposure   `json:"rotate"`
}

// Exposure is a secret that a removed main held, and what to do if that main
// is not to be trusted.
type Exposure struct {
	Secret string `json:"secret"`
	Advice string `json:"advice"`
}

var exposures = []Exposure{
	{"the database credentials", "change the password, and restart each main with the new URL"},
	{"the owner's token, which passed through it", "run `regent token reset` on a main's host"},
	{"the master key, and so every secret, credential and session's environment", "run `regent secret rotate-key`, and then change those values"},
	{"the CA's key", "mains and brokers refuse it all the same, but it could pose as a main to a CLI or a newcomer; take its address out of REGENT_URL and erase its data folder"},
}

type mainRef struct {
	Main api.Name `param:"main" json:"-"`
}

func (s *Service) handOver(_ context.Context, c *api.Change, in Handover) (HandedOver, error) {
	heir, epoch := s.Node.Self(), c.Term.Authority().Epoch
	c.Repeated = func(ctx context.Context, reply []byte) error {
		var first HandedOver
		if err := json.Unmarshal(reply, &first); err != nil || first.To == s.Node.Self().Name {
			return err
		}
		if heir, ok := s.Node.Roster().Find(first.To); ok && first.FromEpoch == epoch {
			return s.passTo(ctx, heir)
		}
		return api.Conflict("leadership has changed since, and main %s does not have it", first.To)
	}
	if in.To != api.Name(heir.Name) && in.To != api.Name(heir.ID) {
		if _, ok := s.Node.Roster().Find(string(in.To)); !ok && in.To != "" {
			return HandedOver{}, api.Invalid("no main is named %.64q; `regent cluster status` shows them", in.To)
		}
		var err error
		if heir, err = s.Node.Heir(string(in.To)); err != nil {
			return HandedOver{}, err
		}
		c.Then = func(ctx context.Context) error { return s.passTo(ctx, heir) }
	}
	c.Subject = heir.Name
	return HandedOver{heir.Name, epoch}, nil
}

func (s *Service) passTo(ctx context.Context, heir cluster.Main) error {
	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	if err := s.Node.HandOver(ctx, heir); err != nil {
		return api.Conflict("%s", err)
	}
	if leader, err := s.Node.AwaitLeader(ctx); err != nil || leader.ID != heir.ID {
		return api.Conflict("main %s did not take over; `regent cluster status` says why", heir.Name)
	}
	return nil
}

func (s *Service) remove(ctx context.Context, c *api.Change, in mainRef) (Removal, error) {
	roster := s.Node.Roster()
	m, listed := roster.Find(string(in.Main))
	if !listed {
		m, removed := roster.FindRemoved(string(in.Main))
		if !removed {
			return Removal{}, api.NotFound("no main is named %.64q; `regent cluster status` shows them", in.Main)
		}
		c.Subject = m.Name
		return Removal{m, exposures}, nil
	}
	if err := s.Node.AwaitRemovable(ctx, m); err != nil {
		return Removal{}, err
	}
	c.Subject = m.Name
	err := c.Term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		tx.Audit(c.Entry("cluster.remove.begin"))
		return nil
	})
	if err != nil {
		return Removal{}, err
	}
	if m.ID == s.Node.Self().ID {
		return Removal{}, s.leaveToHeir(ctx)
	}
	return Removal{m, exposures}, s.Node.Remove(ctx, m)
}

// leaveToHeir sends a request to remove the leader on to its successor.
func (s *Service) leaveToHeir(ctx context.Context) error {
	heir, err := s.Node.Heir("")
	if err != nil {
		return err
	}
	if err := s.passTo(ctx, heir); err != nil {
		return err
	}
	return &authority.MemberError{Self: s.Node.Self(), Leader: heir}
}
