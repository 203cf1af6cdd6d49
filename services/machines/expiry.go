package machines

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
)

// ReturnApproval lets one expired machine have its key certified again. It
// stands until that key is replaced, which follows as soon as the machine links,
// so a lost reply needs no second approval and the next expiry does.
const ReturnApproval inbox.Kind = "machine.return"

var errUnknownKey = api.NotFound("%s", unknownKey)

// AnswerReturn makes the answer as sensitive as an invitation.
func AnswerReturn(_ context.Context, c *api.Change, _ inbox.Item) error { return c.Caller.Confirmed() }

func (s *Service) askToReturn(ctx context.Context, c *api.Change, in link.ReturnRequest) (link.Return, error) {
	again, err := s.sign(in.Request)
	if err != nil {
		return link.Return{}, err
	}
	m, err := authority.One[Machine](ctx, c.Tx, byKey+` FOR UPDATE`, again.keyID)
	if err != nil {
		return link.Return{}, api.IfMissing(err, errUnknownKey)
	}
	c.Caller.Name, c.Subject = "machine "+string(m.Name), string(m.Name)
	state, err := returnState(ctx, c.Tx, m.ID)
	switch state {
	case link.Unasked:
		ReturnApproval.Ask(c.Tx, inbox.Notice{Key: m.ID, Subject: string(m.Name), Message: fmt.Sprintf(
			"Machine %s asks to return from %s with its own key, whose certificate ended on %s.", m.Name, c.Address, m.ExpiresAt.Format(time.DateOnly))})
		return link.Return{State: link.Waiting}, nil
	case link.Allowed:
		c.Tx.Queue(`UPDATE machines SET key_id = $2, expires_at = $3, renew_at = now(), next_key_id = NULL, next_expires_at = NULL, next_delivered_at = NULL
			WHERE id = $1`, m.ID, again.keyID, again.expires)
		return link.Return{State: state, Certificate: again.certificate}, nil
	}
	return link.Return{State: state}, err
}

const byKey = `SELECT id, name, expires_at FROM machines WHERE (key_id = $1 OR next_key_id = $1) AND revoked_at IS NULL`

type keyRef struct {
	Key string `param:"key" json:"-"`
}

func showReturn(ctx context.Context, c *api.Call, in keyRef) (link.Return, error) {
	m, err := authority.One[Machine](ctx, c.DB, byKey, in.Key)
	if err != nil {
		return link.Return{}, api.IfMissing(err, errUnknownKey)
	}
	state, err := returnState(ctx, c.DB, m.ID)
	return link.Return{State: state}, err
}

func returnState(ctx context.Context, q authority.Querier, machineID string) (link.ReturnState, error) {
	item, err := ReturnApproval.Find(ctx, q, machineID)
	switch {
	case errors.Is(err, authority.ErrNoRows):
		return link.Unasked, nil
	case err != nil:
		return "", err
	case item.Decision == inbox.Allow:
		return link.Allowed, nil
	case item.Decision == inbox.Deny:
		return link.Denied, nil
	}
	return link.Waiting, nil
}
