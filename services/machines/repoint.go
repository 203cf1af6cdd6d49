package machines

import (
	"context"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
)

// Signpost tells a broker where its cluster is now.
type Signpost struct {
	Token string `json:"token"`
}

func (s *Service) signpost(context.Context, *api.Call, api.None) (Signpost, error) {
	return Signpost{identity.Signpost(s.node).String()}, nil
}

// repoint certifies a known key under the present CA, and has it replaced as soon
// as it links. An expired one gets no certificate: it must ask to return.
func (s *Service) repoint(ctx context.Context, c *api.Change, in link.ReturnRequest) (link.Grant, error) {
	again, err := s.sign(in.Request)
	if err != nil {
		return link.Grant{}, err
	}
	m, err := authority.One[Machine](ctx, c.Tx, `UPDATE machines SET key_id = $1, renew_at = now(), next_key_id = NULL, next_expires_at = NULL, next_delivered_at = NULL,
			expires_at = CASE WHEN key_id = $1 THEN expires_at ELSE next_expires_at END
		WHERE (key_id = $1 OR next_key_id = $1) AND revoked_at IS NULL RETURNING name, expires_at`, again.keyID)
	if err != nil {
		return link.Grant{}, api.IfMissing(err, api.NotFound("this machine is revoked, or newer than the backup; for a newer one, give a token from `regent machine invite` instead"))
	}
	c.Caller.Name, c.Subject = "machine "+string(m.Name), string(m.Name)
	grant := link.Grant{Name: string(m.Name), CA: s.node.Keys().CA().Raw, Roster: linkRoster(s.node.Roster())}
	if m.ExpiresAt.After(time.Now()) {
		grant.Certificate = again.certificate
	}
	return grant, nil
}
