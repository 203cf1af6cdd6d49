package vault

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

// Credentials keeps what Regent shows to DNS providers and backup targets. The
// feature that owns one names it, as in "dns/cloudflare", and audits its changes.
type Credentials struct{ Keys *cluster.Keyring }

// Put stores a credential, or replaces it.
func (c Credentials) Put(tx *authority.Tx, name string, value []byte) error {
	sealed, err := c.Keys.Seal(value, credentialBinding(name))
	if err == nil {
		tx.Queue(`INSERT INTO credentials (name, value) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET value = $2, updated_at = now()`, name, sealed)
	}
	return err
}

// Get returns a credential, or authority.ErrNoRows.
func (c Credentials) Get(ctx context.Context, q authority.Querier, name string) ([]byte, error) {
	sealed, err := authority.Value[[]byte](ctx, q, `SELECT value FROM credentials WHERE name = $1`, name)
	if err != nil {
		return nil, err
	}
	return c.Keys.Open(sealed, credentialBinding(name))
}

// Delete forgets a credential, if there is one.
func (Credentials) Delete(tx *authority.Tx, name string) {
	tx.Queue(`DELETE FROM credentials WHERE name = $1`, name)
}

func credentialBinding(name string) string { return "credentials.value " + name }
