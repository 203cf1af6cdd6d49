package vault

import (
	"context"

	"github.com/regent/regent/authority"
)

const newestKeySQL = `(SELECT key FROM key_rotations WHERE key IS NOT NULL ORDER BY id DESC LIMIT 1)`

// NewestKey returns the ID of the master key that the latest rotation made, or
// nothing if there has been none.
func NewestKey(ctx context.Context, q authority.Querier) (string, error) {
	return authority.Value[string](ctx, q, `SELECT coalesce(`+newestKeySQL+`, '')`)
}

// noteKey keeps NewestKey true when a restore changes the key.
func noteKey(tx *authority.Tx, id string) {
	tx.Queue(`INSERT INTO key_rotations (key, finished_at) SELECT $1, now() WHERE `+newestKeySQL+` <> $1`, id)
}
