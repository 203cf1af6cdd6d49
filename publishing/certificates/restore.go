package certificates

import (
	"context"

	"github.com/regent/regent/authority"
)

// Replace forgets the ACME accounts and the certificates, whose keys the old
// cluster has, so that new ones are ordered. It returns the certificates' names.
func Replace(ctx context.Context, tx *authority.Tx) ([]string, error) {
	tx.Queue(`DELETE FROM acme_files`)
	return authority.Values[string](ctx, tx, `WITH gone AS (DELETE FROM certificates RETURNING name, key) SELECT name FROM gone WHERE key IS NOT NULL ORDER BY name`)
}
