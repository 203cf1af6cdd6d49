package certificates

import (
	"context"

	"github.com/regent/regent/authority"
)

// Replace forgets the ACME accounts, which the old cluster can use. It returns
// the certificates, whose keys it has too.
func Replace(ctx context.Context, tx *authority.Tx) ([]string, error) {
	tx.Queue(`DELETE FROM acme_files`)
	return authority.Values[string](ctx, tx, `SELECT name FROM certificates WHERE key IS NOT NULL ORDER BY name`)
}
