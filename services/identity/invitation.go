// Package identity decides which keys the cluster certifies.
//
// A newcomer, main or machine, makes its own key and redeems an invitation with
// it. An invitation lasts ten minutes and serves one key. That key may redeem
// it again for a day, so a newcomer that crashed or lost the reply starts over.
package identity

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"embed"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// Migrations holds the table of invitations.
//
//go:embed *.sql
var Migrations embed.FS

const (
	invitationLife = 10 * time.Minute
	// repeatFor is far below a certificate's life, or a spent token would renew one.
	repeatFor = 24 * time.Hour
)

// Invitee is a request for an invitation.
type Invitee struct {
	Name api.Name `json:"name,omitempty" validate:"omitempty,name"`
}

// Invitation is shown once. The database keeps only a hash of its secret.
type Invitation struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
	Warning   string    `json:"warning,omitempty"`
}

// Claim is a newcomer's half of a request to join or enrol. Embed it.
type Claim struct {
	Secret  string `json:"secret" validate:"required,max=64"`
	Request []byte `json:"request" validate:"required,max=4096"` // a DER certificate request
}

// Invite makes an invitation for one newcomer in the given role.
func Invite(ctx context.Context, c *api.Change, node *cluster.Node, role cluster.Role, name api.Name) (Invitation, error) {
	token := Signpost(node)
	token.Role, token.Secret = role, rand.Text()
	c.Tx.Queue(`DELETE FROM invitations WHERE expires_at < now() - $1::interval`, repeatFor)
	expires, err := authority.Value[time.Time](ctx, c.Tx, `INSERT INTO invitations (secret_hash, role, name, made_by, expires_at)
		VALUES ($1, $2, $3, $4, now() + $5::interval) RETURNING expires_at`, hash(token.Secret), role, name, c.Caller.ID, invitationLife)
	return Invitation{Token: token.String(), ExpiresAt: expires}, err
}

// Withdraw ends the unused invitations of a person who is no longer an owner.
// With one they could join a main, and so hold every key.
func Withdraw(_ context.Context, tx *authority.Tx, personID string) error {
	tx.Queue(`DELETE FROM invitations WHERE made_by = $1 AND used_by IS NULL`, personID)
	return nil
}

// Verify proves that the claim comes from the holder of its key.
func (c Claim) Verify() (*x509.CertificateRequest, error) {
	request, err := x509.ParseCertificateRequest(c.Request)
	if err != nil || request.CheckSignature() != nil || request.PublicKeyAlgorithm != x509.ECDSA {
		return nil, api.Invalid("request must be a certificate request signed by its own ECDSA key")
	}
	return request, nil
}

// Redeem spends the claim's invitation on the key with the given ID, and
// returns the name that it was made for.
func (c Claim) Redeem(ctx context.Context, tx *authority.Tx, role cluster.Role, keyID string) (api.Name, error) {
	name, err := authority.Value[api.Name](ctx, tx, `UPDATE invitations SET used_by = $3
		WHERE secret_hash = $1 AND role = $2 AND (used_by = $3 AND expires_at > now() - $4::interval OR used_by IS NULL AND expires_at > now())
		RETURNING name`, hash(c.Secret), role, keyID, repeatFor)
	return name, api.IfMissing(err, api.Unauthorized("the token is used, expired or unknown; make another with `%s`", inviteCommands[role]))
}

// Spend keeps a key that is retired or revoked from redeeming its invitation again.
func Spend(tx *authority.Tx, keyID string) {
	tx.Queue(`DELETE FROM invitations WHERE used_by = $1`, keyID)
}

// Restored ends the invitations of a restored database.
func Restored(tx *authority.Tx) { tx.Queue(`DELETE FROM invitations`) }

func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
