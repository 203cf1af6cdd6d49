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
	if taken, err := authority.Value[bool](ctx, c.Tx, `SELECT EXISTS (SELECT FROM machines WHERE name = $1)`, in.Name); err != nil {
		return identity.Invitation{}, err
	} else if taken {
		return identity.Invitation{}, nameTaken(in.Name)
	}
	c.Subject = string(in.Name)
	return identity.Invite(ctx, c.Tx, s.Node, cluster.RoleMachine, in.Name)
}

func (s *Service) enroll(ctx context.Context, c *api.Change, in Enroll) (link.Grant, error) {
	request, err := in.Verify()
	if err != nil {
		return link.Grant{}, err
	}
	keys, keyID := s.Node.Keys(), cluster.KeyID(request.RawSubjectPublicKeyInfo)
	certificate, err := keys.Issue(cluster.RoleMachine, request.PublicKey) // before the transaction opens
	if err != nil {
		return link.Grant{}, err
	}
	invited, err := in.Redeem(ctx, c.Tx, cluster.RoleMachine, keyID)
	if err != nil {
		return link.Grant{}, err
	}
	name := cmp.Or(invited, in.Hostname)
	if name == "" || api.Validate(identity.Invitee{Name: name}) != nil {
		return link.Grant{}, api.Invalid("the hostname %q cannot name a machine; choose a name with `regent machine invite NAME`", name)
	}
	c.Tx.Refuse("machines_name_key", nameTaken(name))
	name, err = authority.Value[api.Name](ctx, c.Tx, `INSERT INTO machines (id, name, key_id) VALUES ($1, $2, $3)
		ON CONFLICT (key_id) DO UPDATE SET key_id = $3 RETURNING name`, api.NewID(), name, keyID)
	c.Caller.Name, c.Subject = "machine "+string(name), string(name)
	return link.Grant{Name: string(name), Certificate: certificate, CA: keys.CA().Raw, Roster: linkRoster(s.Node.Roster())}, err
}

func nameTaken(name api.Name) error {
	return api.Conflict("a machine named %s exists; choose another name with `regent machine invite NAME`", name)
}
