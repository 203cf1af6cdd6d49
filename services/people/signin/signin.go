// Package signin turns a proof of who someone is into a login.
//
// A proof is a passkey, or a password with a code from an authenticator or a
// recovery code. Whatever may be used only once is spent by the transaction
// that makes the login, so of two that race, one wins.
//
// A stranger gets one answer for every wrong proof, a bounded number of guesses
// whichever main leads, and a bounded share of its memory and processors.
package signin

import (
	"context"
	"crypto/hmac"
	"encoding/hex"
	"errors"
	"net/http"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

const loginLife = 14 * 24 * time.Hour

// Service signs people in, and keeps what they sign in with.
type Service struct {
	people *people.Service
	gate   *gate
}

// New returns the service for these people.
func New(p *people.Service) *Service { return &Service{people: p, gate: newGate()} }

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	const created = http.StatusCreated
	return []api.Route{
		api.Write("person.sign_in", api.Spec{Pattern: "POST /api/v1/sign-in", Summary: "Make a login from a passkey, or a password and a code", Access: api.Public, Status: created}, s.signIn),
		api.Read(api.Spec{Pattern: "GET /api/v1/sign-in/passkey", Summary: "Get a challenge for a passkey to sign", Access: api.Public}, s.loginOptions),
		api.Read(api.Spec{Pattern: "GET /api/v1/sign-up", Summary: "Show whom a setup, invitation or recovery link is for", Access: api.Public}, showLink),
		api.Write("person.accept", api.Spec{Pattern: "POST /api/v1/sign-up", Summary: "Spend a link on a password and an authenticator", Access: api.Public, Status: created}, s.accept),

		api.Read(api.Spec{Pattern: "GET /api/v1/account", Summary: "Show what the caller can sign in with", Access: api.Account}, account),
		api.Write("person.verify", api.Spec{Pattern: "POST /api/v1/account/verification", Summary: "Verify the caller afresh", Access: api.Account}, s.verify),
		api.Write("password.change", api.Spec{Pattern: "PUT /api/v1/account/password", Summary: "Change the password, and end other logins", Access: api.Account, Sensitive: true}, s.changePassword),
		api.Write("authenticator.change", api.Spec{Pattern: "PUT /api/v1/account/authenticator", Summary: "Replace the authenticator", Access: api.Account, Sensitive: true}, s.changeAuthenticator),
		api.Write("recovery_codes.change", api.Spec{Pattern: "POST /api/v1/account/recovery-codes", Summary: "Replace the recovery codes", Access: api.Account, Sensitive: true, Status: created}, changeRecoveryCodes),
		api.Read(api.Spec{Pattern: "GET /api/v1/account/passkey-options", Summary: "Get the options with which to make a passkey", Access: api.Account, Sensitive: true}, s.creationOptions),
		api.Write("passkey.add", api.Spec{Pattern: "POST /api/v1/account/passkeys", Summary: "Add a passkey", Access: api.Account, Sensitive: true, Status: created}, s.addPasskey),
		api.Write("passkey.remove", api.Spec{Pattern: "DELETE /api/v1/account/passkeys/{id}", Summary: "Remove a passkey", Access: api.Account, Sensitive: true}, removePasskey),

		api.Write("pairing.start", api.Spec{Pattern: "POST /api/v1/pairings", Summary: "Ask for a CLI to be approved", Access: api.Public, Status: created}, s.startPairing),
		api.Read(api.Spec{Pattern: "GET /api/v1/pairing-states/{id}", Summary: "Tell a CLI whether it has been approved", Access: api.Public}, pairingState),
		api.Write("pairing.claim", api.Spec{Pattern: "POST /api/v1/pairings/claim", Summary: "Collect an approved CLI's token", Access: api.Public, Status: created}, s.claimPairing),
		api.Read(api.Spec{Pattern: "GET /api/v1/pairings/{code}", Summary: "Show a CLI that waits to be approved", Access: api.Account}, s.showPairing),
		api.Write("pairing.approve", api.Spec{Pattern: "POST /api/v1/pairings/{code}/approval", Summary: "Let a CLI act as the caller", Access: api.Account, Sensitive: true}, s.approvePairing),
		api.Write("pairing.deny", api.Spec{Pattern: "DELETE /api/v1/pairings/{code}", Summary: "Turn a CLI away", Access: api.Account}, s.denyPairing),
	}
}

// Proof is a passkey's answer, or else a password and a code.
type Proof struct {
	Password string `json:"password,omitempty" validate:"max=256"`
	Code     string `json:"code,omitempty" validate:"max=64"`       // from the authenticator, or a recovery code
	Passkey  string `json:"passkey,omitempty" validate:"max=16384"` // a PublicKeyCredential as JSON
}

// Attempt is a request for a login.
type Attempt struct {
	Name api.Name `json:"name,omitempty" validate:"max=63"` // not needed with a passkey
	Proof
	Device string `json:"device,omitempty" validate:"max=64"` // from an earlier Login
	Label  string `json:"label,omitempty" validate:"max=100"` // what the list of logins calls it
}

// Login is what signing in gives.
type Login struct {
	people.Issued
	// Device, shown with a later attempt, sets it apart from strangers' guesses.
	Device string `json:"device"`
	// RecoveryCodes are shown once, when a link is accepted.
	RecoveryCodes []string `json:"recovery_codes,omitempty"`
}

func (s *Service) signIn(ctx context.Context, c *api.Change, in Attempt) (_ Login, err error) {
	var personID string
	if in.Passkey != "" {
		personID, err = s.provePasskey(ctx, c, in.Passkey)
	} else {
		known := hmac.Equal([]byte(in.Device), []byte(s.device(in.Name)))
		personID, err = s.provePassword(ctx, c, in.Name, in.Proof, signInLanes(c.Address, in, known))
	}
	if err != nil {
		return Login{}, err
	}
	return s.login(ctx, c, personID, in.Label)
}

func (s *Service) login(ctx context.Context, c *api.Change, personID, label string) (Login, error) {
	made, err := s.people.Issue(ctx, c, people.Terms{PersonID: personID, Kind: people.KindLogin, Name: label, Scope: api.ScopeFull, Life: loginLife})
	c.Caller.Name, c.Subject = string(made.Person), string(made.Person)
	return Login{Issued: made, Device: s.device(made.Person)}, err
}

func (s *Service) device(name api.Name) string {
	return hex.EncodeToString(s.people.Keys.Stamp("device " + string(name))[:16])
}

func (s *Service) verify(ctx context.Context, c *api.Change, in Proof) (none api.None, err error) {
	var personID string
	if in.Passkey != "" {
		personID, err = s.provePasskey(ctx, c, in.Passkey)
	} else {
		personID, err = s.provePassword(ctx, c, api.Name(c.Caller.Name), in, []lane{{buckets: []bucket{{"login " + c.Caller.Credential, ownGuesses}}}})
	}
	if err == nil && personID != c.Caller.ID {
		return none, api.Unauthorized("that passkey is not %s's", c.Caller.Name)
	}
	c.Tx.Queue(`UPDATE tokens SET verified_at = now() WHERE id = $1`, c.Caller.Credential)
	return none, err
}

// Pruner forgets what has expired. Nothing depends on when it does.
func Pruner() authority.Worker {
	return authority.Worker{Name: "expired sign-in state", Every: time.Minute, Pass: func(ctx context.Context, term *authority.Term) (err error) {
		for _, table := range []string{"throttles", "spent_challenges", "pairings", "links", "tokens"} {
			err = errors.Join(err, term.Prune(ctx, table, `expires_at < now()`))
		}
		return err
	}}
}
