package signin

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

const maxPasskeys = 50

var errPasskey = api.Unauthorized("that passkey is not known here; sign in with your password, and add it under Account")

// Passkey is one that a person has added.
type Passkey struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Origin    string    `json:"origin"`
	CreatedAt time.Time `json:"created_at"`
}

// Account is what a person can sign in with, besides their password and app.
type Account struct {
	Passkeys          []Passkey `json:"passkeys"`
	RecoveryCodesLeft int       `json:"recovery_codes_left"`
}

func account(ctx context.Context, c *api.Call, _ api.None) (a Account, err error) {
	a.Passkeys, err = authority.All[Passkey](ctx, c.DB, `SELECT id, name, origin, created_at FROM passkeys WHERE person_id = $1 ORDER BY created_at`, c.Caller.ID)
	if err == nil {
		a.RecoveryCodesLeft, err = authority.Value[int](ctx, c.DB, `SELECT count(*) FROM recovery_codes WHERE person_id = $1`, c.Caller.ID)
	}
	return a, err
}

// holder is a person as the WebAuthn library sees them.
type holder struct {
	ID, Name string
	Record   webauthn.Credential
}

func (h holder) WebAuthnID() []byte                         { return []byte(h.ID) }
func (h holder) WebAuthnName() string                       { return h.Name }
func (h holder) WebAuthnDisplayName() string                { return h.Name }
func (h holder) WebAuthnCredentials() []webauthn.Credential { return []webauthn.Credential{h.Record} }

// relyingParty is Regent at one origin. That comes from the request, which is
// safe because a passkey is stored with its origin and works at no other.
func relyingParty(origin string) (*webauthn.WebAuthn, error) {
	u, err := url.Parse(origin)
	if err != nil || protocol.ValidateRPID(u.Hostname()) != nil {
		return nil, api.NotFound("passkeys need a hostname, and %.100s has none; open the dashboard by its name", origin)
	}
	return webauthn.New(&webauthn.Config{
		RPID: u.Hostname(), RPDisplayName: "Regent", RPOrigins: []string{origin},
		// A passkey is the whole proof, so it must itself ask for a PIN or a finger.
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			ResidentKey: protocol.ResidentKeyRequirementRequired, RequireResidentKey: new(true), UserVerification: protocol.VerificationRequired,
		},
	})
}

// Options is what a browser is to give to an authenticator.
type Options struct {
	JSON string `json:"options"` // for PublicKeyCredential.parse…OptionsFromJSON
}

func options(value any) (Options, error) {
	text, err := json.Marshal(value)
	return Options{string(text)}, err
}

const toSignIn = "sign-in"

func (s *Service) loginOptions(_ context.Context, c *api.Call, _ api.None) (Options, error) {
	party, err := relyingParty(c.Origin)
	if err != nil {
		return Options{}, err
	}
	assertion, _, err := party.BeginDiscoverableLogin(webauthn.WithChallenge(s.newChallenge(toSignIn)))
	if err != nil {
		return Options{}, err
	}
	return options(assertion.Response)
}

// provePasskey returns whose passkey answered, and spends its challenge in c.Tx.
func (s *Service) provePasskey(ctx context.Context, c *api.Change, text string) (string, error) {
	party, err := relyingParty(c.Origin)
	if err != nil {
		return "", err
	}
	answer, err := protocol.ParseCredentialRequestResponseBytes([]byte(text))
	if err != nil {
		return "", api.Invalid("passkey must be a PublicKeyCredential as JSON")
	}
	challenge := answer.Response.CollectedClientData.Challenge
	if err := s.spend(c.Tx, toSignIn, challenge); err != nil {
		return "", err
	}
	h, err := authority.One[holder](ctx, c.DB, `SELECT p.id, p.name, record FROM passkeys JOIN people p ON p.id = person_id
		WHERE credential_id = $1 AND origin = $2`, answer.RawID, c.Origin)
	if err != nil {
		return "", api.IfMissing(err, errPasskey)
	}
	c.Subject = h.Name
	record, err := party.ValidateLogin(h, webauthn.SessionData{Challenge: challenge, UserID: h.WebAuthnID(), UserVerification: protocol.VerificationRequired}, answer)
	if err != nil {
		return "", api.Unauthorized("the passkey's answer is not valid")
	} else if record.Authenticator.CloneWarning {
		return "", api.Unauthorized("this passkey's counter went back, so it may have been copied; sign in another way and replace it")
	}
	c.Tx.Queue(`SELECT FROM people WHERE id = $1 FOR SHARE`, h.ID) // first, as a removal takes it
	_, err = authority.Value[bool](ctx, c.Tx, `UPDATE passkeys SET record = $2 WHERE credential_id = $1 RETURNING true`, record.ID, record)
	return h.ID, api.IfMissing(err, errPasskey)
}

func (s *Service) creationOptions(ctx context.Context, c *api.Call, _ api.None) (Options, error) {
	party, err := relyingParty(c.Origin)
	if err != nil {
		return Options{}, err
	}
	added, err := authority.Values[webauthn.Credential](ctx, c.DB, `SELECT record FROM passkeys WHERE person_id = $1 AND origin = $2`, c.Caller.ID, c.Origin)
	if err != nil {
		return Options{}, err
	}
	creation, _, err := party.BeginRegistration(holder{ID: c.Caller.ID, Name: c.Caller.Name}, webauthn.WithExclusions(webauthn.Credentials(added).CredentialDescriptors()))
	if err != nil {
		return Options{}, err
	}
	creation.Response.Challenge = s.newChallenge(c.Caller.Credential)
	return options(creation.Response)
}

// NewPasskey is a request to add a passkey.
type NewPasskey struct {
	Name    string `json:"name" validate:"required,max=100"`
	Passkey string `json:"passkey" validate:"required,max=65536"` // a PublicKeyCredential as JSON
}

func (s *Service) addPasskey(ctx context.Context, c *api.Change, in NewPasskey) (Passkey, error) {
	party, err := relyingParty(c.Origin)
	if err != nil {
		return Passkey{}, err
	}
	answer, err := protocol.ParseCredentialCreationResponseBytes([]byte(in.Passkey))
	if err != nil {
		return Passkey{}, api.Invalid("passkey must be a PublicKeyCredential as JSON")
	}
	h, challenge := holder{ID: c.Caller.ID}, answer.Response.CollectedClientData.Challenge
	record, err := party.CreateCredential(h, webauthn.SessionData{
		Challenge: challenge, UserID: h.WebAuthnID(), UserVerification: protocol.VerificationRequired, CredParams: webauthn.CredentialParametersDefault(),
	}, answer)
	if err != nil {
		return Passkey{}, api.Invalid("the passkey is not valid for %s, or did not verify you", c.Origin)
	}
	if err := s.spend(c.Tx, c.Caller.Credential, challenge); err != nil {
		return Passkey{}, err
	}
	if err := people.Hold(ctx, c); err != nil {
		return Passkey{}, err
	}
	c.Tx.Refuse("passkeys_credential_id_key", api.Conflict("that passkey has been added already"))
	added, err := authority.One[Passkey](ctx, c.Tx, `INSERT INTO passkeys (id, credential_id, person_id, name, origin, record)
		SELECT $1, $2, $3, $4, $5, $6 WHERE (SELECT count(*) FROM passkeys WHERE person_id = $3) < $7
		RETURNING id, name, origin, created_at`, api.NewID(), record.ID, c.Caller.ID, strings.TrimSpace(in.Name), c.Origin, record, maxPasskeys)
	return added, api.IfMissing(err, api.Conflict("you have %d passkeys, which is the most; remove one first", maxPasskeys))
}

type idRef struct {
	ID string `param:"id" json:"-"`
}

func removePasskey(ctx context.Context, c *api.Change, in idRef) (Passkey, error) {
	c.Subject = c.Caller.Name
	gone, err := authority.One[Passkey](ctx, c.Tx, `DELETE FROM passkeys WHERE id = $1 AND person_id = $2 RETURNING id, name, origin, created_at`, in.ID, c.Caller.ID)
	return gone, api.IfMissing(err, api.NotFound("you have no such passkey"))
}
