package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

const (
	pairingLife     = 10 * time.Minute
	addressPairings = 30
	pairedDays      = 14
)

var errNoPairing = api.NotFound("no CLI waits with this code; it may have expired, so run `regent login` again")

// Applicant is a CLI that asks to be approved. Only Address is not its own claim.
type Applicant struct {
	Name    api.Name  `json:"name"`
	Scope   api.Scope `json:"scope"`
	Days    int       `json:"days"`
	Address string    `json:"address"`
}

// NewPairing is a CLI's request to be approved.
type NewPairing struct {
	Name  api.Name `json:"name" validate:"required,name,max=56"`
	Scope api.Name `json:"scope,omitempty" validate:"omitempty,oneof=read run full"` // full by default
	Days  int      `json:"days,omitempty" validate:"min=0,max=366"`
}

// Pairing is the reply. A person approves the code; the secret, which never
// leaves the CLI, collects the token.
type Pairing struct {
	ID        string    `json:"id"`
	Code      string    `json:"code"`
	URL       string    `json:"url"`
	Secret    string    `json:"secret"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (s *Service) startPairing(ctx context.Context, c *api.Change, in NewPairing) (Pairing, error) {
	from, text := "pairing "+network(c.Address), rand.Text()
	err := s.gate.pass(ctx, from, true, func() error { return s.count(ctx, c.Tx, bucket{from, addressPairings}) })
	if err != nil {
		return Pairing{}, err
	}
	p := Pairing{Code: text[:4] + "-" + text[4:8], Secret: rand.Text()}
	p.ID = api.NewID()
	p.URL, c.Subject = s.people.URL(&c.Call)+"/cli?code="+p.Code, string(in.Name)
	p.ExpiresAt, err = authority.Value[time.Time](ctx, c.Tx, `INSERT INTO pairings (id, hash, code_hash, name, scope, days, address, expires_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, now() + $8::interval) RETURNING expires_at`,
		p.ID, people.Hash(p.Secret), s.hashCode(p.Code), in.Name, cmp.Or(api.Scope(in.Scope), api.ScopeFull), cmp.Or(in.Days, pairedDays), c.Address, pairingLife)
	return p, err
}

func (s *Service) hashCode(code string) []byte { return s.people.Keys.Stamp("pairing " + plain(code)) }

type pairingRef struct {
	Code string `param:"code" json:"-"`
}

const waitingWithCode = ` WHERE code_hash = $1 AND approved_by IS NULL AND expires_at > now()`

func (s *Service) showPairing(ctx context.Context, c *api.Call, in pairingRef) (Applicant, error) {
	a, err := authority.One[Applicant](ctx, c.DB, `SELECT name, scope, days, address FROM pairings`+waitingWithCode, s.hashCode(in.Code))
	return a, api.IfMissing(err, errNoPairing)
}

func (s *Service) approvePairing(ctx context.Context, c *api.Change, in pairingRef) (Applicant, error) {
	c.Tx.Refuse("pairings_approved_by_fkey", api.Unauthorized("your login has ended; sign in again"))
	a, err := authority.One[Applicant](ctx, c.Tx, `UPDATE pairings SET approved_by = $2`+waitingWithCode+` RETURNING name, scope, days, address`, s.hashCode(in.Code), c.Caller.Credential)
	c.Subject = string(a.Name)
	return a, api.IfMissing(err, errNoPairing)
}

func (s *Service) denyPairing(ctx context.Context, c *api.Change, in pairingRef) (Applicant, error) {
	a, err := authority.One[Applicant](ctx, c.Tx, `DELETE FROM pairings`+waitingWithCode+` RETURNING name, scope, days, address`, s.hashCode(in.Code))
	c.Subject = string(a.Name)
	return a, api.IfMissing(err, errNoPairing)
}

// PairingState is what a waiting CLI asks for, of any main.
type PairingState struct {
	Approved bool `json:"approved"`
}

func pairingState(ctx context.Context, c *api.Call, in idRef) (PairingState, error) {
	state, err := authority.One[PairingState](ctx, c.DB, `SELECT approved_by IS NOT NULL AS approved FROM pairings WHERE id = $1 AND expires_at > now()`, in.ID)
	return state, api.IfMissing(err, api.NotFound("the request was denied or has expired; run `regent login` again"))
}

// Claim is a CLI's request for its token.
type Claim struct {
	Secret string `json:"secret" validate:"required,max=64"`
}

func (s *Service) claimPairing(ctx context.Context, c *api.Change, in Claim) (people.Issued, error) {
	terms, err := authority.One[people.Terms](ctx, c.Tx, `DELETE FROM pairings p USING tokens t WHERE p.hash = $1 AND p.expires_at > now() AND t.id = approved_by
		RETURNING t.person_id, p.name, p.scope, make_interval(hours => 24 * days) AS life`, people.Hash(in.Secret))
	if err != nil {
		return people.Issued{}, api.IfMissing(err, api.NotFound("no approved CLI has this secret; run `regent login` again"))
	}
	terms.Name += "-" + api.NewID()[:6] // one computer may be paired twice
	terms.Kind = people.KindToken
	made, err := s.people.Issue(ctx, c, terms)
	c.Caller.Name, c.Subject = string(made.Person), string(made.Person)+"/"+made.Name
	return made, err
}
