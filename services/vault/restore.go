package vault

import (
	"context"
	"fmt"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

// Restored puts all that a restored database has sealed under the current key,
// and proves that every secret and credential opens.
func Restored(ctx context.Context, tx *authority.Tx, keys *cluster.Keyring) error {
	inTx := func(ctx context.Context, fn func(context.Context, *authority.Tx) error) error { return fn(ctx, tx) }
	noteKey(tx, keys.Current())
	if len(keys.Outdated()) > 0 {
		if err := (resealer{tx, keys, inTx}).resealAll(ctx, nil); err != nil {
			return err
		}
	}
	for sql, binding := range map[string]func(string) string{
		`SELECT id AS name, value FROM secrets WHERE id > $1 ORDER BY id LIMIT 100`:   secretBinding,
		`SELECT name, value FROM credentials WHERE name > $1 ORDER BY name LIMIT 100`: credentialBinding,
	} {
		for after, more := "", true; more; {
			rows, err := authority.All[struct {
				Name  string
				Value []byte
			}](ctx, tx, sql, after)
			if err != nil {
				return err
			}
			for _, row := range rows {
				if _, err := keys.Open(row.Value, binding(row.Name)); err != nil {
					return fmt.Errorf("the vault does not decrypt at %s: %w; restore an earlier backup", row.Name, err)
				}
				after = row.Name
			}
			more = len(rows) > 0
		}
	}
	return nil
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
