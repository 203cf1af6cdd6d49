package machines

import (
	"cmp"
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
)

// Enroll is a broker's request to become a machine.
type Enroll struct {
	identity.Claim
	// Hostname names the machine if its invitation did not.
	Hostname api.Name `json:"hostname,omitempty" validate:"max=255"`
}

func (s *Service) invite(ctx context.Context, c *api.Change, in identity.Invitee) (identity.Invitation, error) {
	if taken, err := authority.Value[bool](ctx, c.Tx, `SELECT EXISTS (SELECT FROM machines WHERE name = $1 AND revoked_at IS NULL)`, in.Name); err != nil {
		return identity.Invitation{}, err
	} else if taken {
		return identity.Invitation{}, nameTaken(in.Name)
	}
	c.Subject = string(in.Name)
	return identity.Invite(ctx, c, s.node, cluster.RoleMachine, in.Name)
}

func (s *Service) enroll(ctx context.Context, c *api.Change, in Enroll) (link.Grant, error) {
	key, err := s.sign(in.Request)
	if err != nil {
		return link.Grant{}, err
	}
	invited, err := in.Redeem(ctx, c.Tx, cluster.RoleMachine, key.keyID)
	if err != nil {
		return link.Grant{}, err
	}
	name := cmp.Or(invited, in.Hostname)
	if name == "" || api.Validate(identity.Invitee{Name: name}) != nil {
		return link.Grant{}, api.Invalid("the hostname %q cannot name a machine; choose a name with `regent machine invite NAME`", name)
	}
	// A revoked machine gives up its name, but not its history.
	c.Tx.Queue(`UPDATE machines SET name = left(name, 46) || '.' || id WHERE name = $1 AND revoked_at IS NOT NULL`, name)
	c.Tx.Refuse("machines_name_key", nameTaken(name))
	// A key that is enrolled already is answered only as a repeat, before it ever linked.
	name, err = authority.Value[api.Name](ctx, c.Tx, `INSERT INTO machines AS m (id, name, key_id, expires_at, renew_at)
		SELECT $1, $2, $3, $4, $5 WHERE NOT EXISTS (SELECT FROM machines WHERE next_key_id = $3)
		ON CONFLICT (key_id) DO UPDATE SET expires_at = $4, renew_at = $5 WHERE m.revoked_at IS NULL AND m.vitals IS NULL
		RETURNING name`, api.NewID(), name, key.keyID, key.expires, key.renewAt)
	if err != nil {
		return link.Grant{}, api.IfMissing(err, api.Conflict("this key has been a machine's; enrol in an empty data folder"))
	}
	c.Caller.Name, c.Subject = "machine "+string(name), string(name)
	return link.Grant{Name: string(name), Certificate: key.certificate, CA: s.node.Keys().CA().Raw, Roster: linkRoster(s.node.Roster())}, nil
}

func nameTaken(name api.Name) error {
	return api.Conflict("a machine named %s exists; choose another name with `regent machine invite NAME`", name)
}
