package vault

import (
	"context"
	"slices"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

// Restored puts all that a restored database has sealed under the current key,
// and opens every secret and credential. It returns the names of those that were
// damaged before the backup, and which must not keep the rest from coming back.
func Restored(ctx context.Context, tx *authority.Tx, keys *cluster.Keyring) (damaged []string, _ error) {
	inTx := func(ctx context.Context, fn func(context.Context, *authority.Tx) error) error { return fn(ctx, tx) }
	noteKey(tx, keys.Current())
	if len(keys.Outdated()) > 0 {
		if err := (resealer{db: tx, keys: keys, write: inTx, lenient: true}).resealAll(ctx, nil); err != nil {
			return nil, err
		}
	}
	for sql, binding := range map[string]func(string) string{
		`SELECT id, 'secret ' || name AS name, value FROM secrets WHERE id > $1 ORDER BY id LIMIT 100`:                   secretBinding,
		`SELECT name AS id, 'credential ' || name AS name, value FROM credentials WHERE name > $1 ORDER BY id LIMIT 100`: credentialBinding,
	} {
		for after, more := "", true; more; {
			rows, err := authority.All[struct {
				ID, Name string
				Value    []byte
			}](ctx, tx, sql, after)
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				if _, err := keys.Open(row.Value, binding(row.ID)); err != nil {
					damaged = append(damaged, row.Name)
				}
				after = row.ID
			}
			more = len(rows) > 0
		}
	}
	slices.Sort(damaged)
	return damaged, nil
}

// Replace forgets every infrastructure credential, which the old cluster knows.
// It returns their names, and those of the secrets, which it knows too.
func Replace(ctx context.Context, tx *authority.Tx) (credentials, secrets []string, err error) {
	credentials, err = authority.Values[string](ctx, tx, `WITH gone AS (DELETE FROM credentials RETURNING name) SELECT name FROM gone ORDER BY name`)
	if err == nil {
		secrets, err = authority.Values[string](ctx, tx, `SELECT name FROM secrets ORDER BY id`)
	}
	return credentials, secrets, err
}
