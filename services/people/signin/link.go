package signin

import (
	"cmp"
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

var errNoLink = api.NotFound("this link is used, expired or incomplete; ask an owner for another, or run `regent person recover --data-dir DIR` on a main's host")

// Offer is whom a link is for.
type Offer struct {
	PersonID string         `json:"-"`
	Name     api.Name       `json:"name"`
	Role     api.Access     `json:"role"`
	Purpose  people.Purpose `json:"purpose"`
}

type linkRef struct {
	Secret string `param:"secret" json:"-"`
}

func showLink(ctx context.Context, c *api.Call, in linkRef) (Offer, error) {
	offer, err := authority.One[Offer](ctx, c.DB, `SELECT person_id, name, role, purpose FROM links JOIN people ON id = person_id
		WHERE hash = $1 AND expires_at > now()`, people.Hash(plain(in.Secret)))
	return offer, api.IfMissing(err, errNoLink)
}

// Acceptance spends a link. It replaces all that the person signed in with, and
// ends their logins. Their tokens stay.
type Acceptance struct {
	Secret string   `json:"secret" validate:"required,max=64"`
	Name   api.Name `json:"name,omitempty" validate:"omitempty,name"` // chosen only at setup
	NewPassword
	Authenticator
	Label string `json:"label,omitempty" validate:"max=100"`
}

func (s *Service) accept(ctx context.Context, c *api.Change, in Acceptance) (Login, error) {
	offer, err := showLink(ctx, &c.Call, linkRef{in.Secret})
	if err != nil {
		return Login{}, err
	}
	id, name := offer.PersonID, cmp.Or(in.Name, offer.Name)
	if name != offer.Name && offer.Purpose != people.Setup {
		return Login{}, api.Invalid("this link is for %s, and cannot change that name", offer.Name)
	}
	if err := s.setAuthenticator(c.Tx, id, in.Authenticator); err != nil {
		return Login{}, err
	}
	hash, err := s.hash(ctx, id, in.NewPassword)
	if err != nil {
		return Login{}, err
	}
	if _, err := authority.Value[bool](ctx, c.Tx, `DELETE FROM links WHERE hash = $1 RETURNING true`, people.Hash(plain(in.Secret))); err != nil {
		return Login{}, api.IfMissing(err, errNoLink)
	}
	people.RefuseTakenName(c.Tx, name)
	c.Tx.Queue(`UPDATE people SET name = $2, password = $3, joined_at = coalesce(joined_at, now()) WHERE id = $1`, id, name, hash)
	c.Tx.Queue(`DELETE FROM passkeys WHERE person_id = $1`, id)
	c.Tx.Queue(`DELETE FROM tokens WHERE person_id = $1 AND kind = 'login'`, id)
	codes := replaceRecoveryCodes(c.Tx, id)
	login, err := s.login(ctx, c, id, in.Label)
	login.RecoveryCodes = codes
	c.Subject += " by " + string(offer.Purpose) + " link"
	return login, err
}
