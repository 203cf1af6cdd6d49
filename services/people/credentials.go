package people

import (
	"cmp"
	"context"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Kind tells the two kinds of credential apart.
type Kind string

// The kinds.
const (
	KindLogin Kind = "login"
	KindToken Kind = "token"
)

const (
	day              = 24 * time.Hour
	defaultTokenDays = 90
	maxTokenDays     = 366
)

// Credential is a login or an API token, without its secret.
type Credential struct {
	ID        string    `json:"id"`
	Person    api.Name  `json:"person"`
	Name      string    `json:"name"`
	Scope     api.Scope `json:"scope"`
	Address   string    `json:"address"` // that it was made from
	Current   bool      `json:"current"` // it made this request
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

const credentialColumns = `c.id, p.name AS person, c.name, c.scope, c.address, c.created_at, c.expires_at`

// Issued is a new credential with its secret, which is shown only this once.
type Issued struct {
	Credential
	Token string `json:"token"`
}

// Terms describes a credential to be issued.
type Terms struct {
	PersonID string
	Kind     Kind
	Name     string
	Scope    api.Scope
	Life     time.Duration
}

// Issue makes a credential. One that a token asks for ends no later than that
// token, which could otherwise renew itself for ever.
func (s *Service) Issue(ctx context.Context, c *api.Change, t Terms) (Issued, error) {
	secret := s.newSecret()
	c.Tx.Refuse("token_name", api.Conflict("you have a token named %s; revoke it, or choose another name", t.Name))
	c.Tx.Queue(`DELETE FROM tokens WHERE person_id = $1 AND expires_at <= now()`, t.PersonID)
	made, err := authority.One[Credential](ctx, c.Tx, `WITH p AS (SELECT id, name FROM people WHERE id = $3 AND removed_at IS NULL FOR SHARE),
		c AS (INSERT INTO tokens (id, hash, person_id, kind, name, scope, address, expires_at)
			SELECT $1, $2, id, $4, $5, $6, $7, least(now() + $8::interval, (SELECT expires_at FROM tokens WHERE id = $9 AND kind = 'token')) FROM p
			RETURNING *)
		SELECT `+credentialColumns+` FROM c, p`, api.NewID(), Hash(secret), t.PersonID, t.Kind, t.Name, t.Scope, c.Address, t.Life, c.Caller.Credential)
	return Issued{made, secret}, api.IfMissing(err, errRevoked)
}

// Hold refuses a caller whose credential has ended since it was checked, and
// makes whatever would end it through their person wait for the transaction.
func Hold(ctx context.Context, c *api.Change) error {
	c.Subject = c.Caller.Name
	c.Tx.Queue(`SELECT FROM people WHERE id = $1 FOR NO KEY UPDATE`, c.Caller.ID)
	_, err := authority.Value[bool](ctx, c.Tx, `SELECT true FROM tokens WHERE id = $1`, c.Caller.Credential)
	return api.IfMissing(err, errRevoked)
}

// NewToken is a request for an API token.
type NewToken struct {
	Name  api.Name `json:"name" validate:"required,name"`
	Scope api.Name `json:"scope,omitempty" validate:"omitempty,oneof=read run full"` // read by default
	Days  int      `json:"days,omitempty" validate:"min=0,max=366"`
}

func (s *Service) createToken(ctx context.Context, c *api.Change, in NewToken) (Issued, error) {
	if err := Hold(ctx, c); err != nil {
		return Issued{}, err
	}
	c.Subject += "/" + string(in.Name)
	return s.Issue(ctx, c, Terms{
		PersonID: c.Caller.ID, Kind: KindToken, Name: string(in.Name),
		Scope: cmp.Or(api.Scope(in.Scope), api.ScopeRead), Life: time.Duration(cmp.Or(in.Days, defaultTokenDays)) * day,
	})
}

type credentialFilter struct {
	api.Page
	Everyone bool     `param:"everyone" json:"-"`
	ID       api.Name `param:"id" json:"-"`
}

func (k Kind) list(ctx context.Context, c *api.Call, in credentialFilter) (api.List[Credential], error) {
	if in.Everyone && !c.Caller.May(api.Owner) {
		return api.List[Credential]{}, api.Forbidden("only an owner sees everyone's %ss", k)
	}
	rows, err := authority.All[Credential](ctx, c.DB, `SELECT `+credentialColumns+`, c.id = $4 AS current FROM tokens c JOIN people p ON p.id = person_id
		WHERE kind = $1 AND (person_id = $2 OR $3) AND expires_at > now() AND c.id > $5 AND $7 IN ('', c.id) ORDER BY c.id LIMIT $6`,
		k, c.Caller.ID, in.Everyone, c.Caller.Credential, in.Cursor, in.Fetch(), in.ID)
	return api.NewList(rows, in.Page, func(c Credential) string { return c.ID }), err
}

type credentialRef struct {
	ID api.Name `param:"id" json:"-"` // or the name of one of the caller's own tokens
}

func (k Kind) revoke(ctx context.Context, c *api.Change, in credentialRef) (Credential, error) {
	if c.Caller.Scope != api.ScopeFull {
		return Credential{}, api.Forbidden("only a full token revokes others; `regent logout` ends a saved one")
	}
	gone, err := authority.One[Credential](ctx, c.Tx, `DELETE FROM tokens c USING people p WHERE p.id = person_id AND kind = $1
		AND (c.id = $2 AND (person_id = $3 OR $4) OR kind = 'token' AND c.name = $2 AND person_id = $3)
		RETURNING `+credentialColumns, k, in.ID, c.Caller.ID, c.Caller.May(api.Owner))
	c.Subject = string(gone.Person) + "/" + gone.Name
	return gone, api.IfMissing(err, api.NotFound("you have no such %s; `regent %[1]s list` shows them", k))
}

// SignOut is a request to end a credential, by whoever holds its secret.
type SignOut struct {
	Token string `json:"token" validate:"required,max=200"`
}

func (s *Service) signOut(ctx context.Context, c *api.Change, in SignOut) (Credential, error) {
	if !s.stamped(in.Token) {
		return Credential{}, errRevoked
	}
	gone, err := authority.One[Credential](ctx, c.Tx, `DELETE FROM tokens c USING people p WHERE p.id = person_id AND hash = $1 RETURNING `+credentialColumns, Hash(in.Token))
	c.Caller.Name, c.Subject = string(gone.Person), string(gone.Person)+"/"+gone.Name
	return gone, api.IfMissing(err, errRevoked)
}
