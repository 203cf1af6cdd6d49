package dns

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns/record"
)

// Replace stamps with a replacement's keys the rows that the old keys prove. It
// returns the zones.
func Replace(ctx context.Context, tx *authority.Tx, old, replacement *cluster.Keyring) ([]string, error) {
	records, err := New(Config{Keys: old}).read(ctx, tx, `true`)
	if err != nil {
		return nil, err
	}
	l := New(Config{Keys: replacement})
	for _, r := range records {
		if r.State != Unproven {
			tx.Queue(`UPDATE dns_records SET stamp = $4 WHERE (name, type, text) = ($1, $2, $3)`, r.Name, r.Type, r.Text, l.stamp(r))
		}
	}
	return authority.Values[string](ctx, tx, `SELECT name FROM dns_zones ORDER BY name`)
}

// ReleaseAgain forgets a person's record that was deleted or released after a
// backup. Else it would be found missing, and be created again.
func ReleaseAgain(ctx context.Context, tx *authority.Tx, name, kind, text string) (subjects []string, _ error) {
	return forgetWhere(ctx, tx, `(name, type, text) = ($1, $2, $3) AND holder IN ($4, $5)`, name, kind, text, Manual, Adopted)
}

// RemoveAgain forgets a zone that was removed after a backup, with its credentials.
// It had no records in the ledger by then.
func RemoveAgain(ctx context.Context, tx *authority.Tx, zone record.Name) (subjects []string, _ error) {
	subjects, err := forgetWhere(ctx, tx, `zone = $1`, zone)
	tx.Queue(`WITH gone AS (DELETE FROM credentials WHERE name = $2) DELETE FROM dns_zones WHERE name = $1`, zone, vaultName(zone))
	return append(subjects, Zone{Name: zone}.subject()), err
}

// forgetWhere returns the subjects whose alerts its caller must clear.
func forgetWhere(ctx context.Context, tx *authority.Tx, condition string, args ...any) (subjects []string, _ error) {
	keys, err := authority.All[Key](ctx, tx, `DELETE FROM dns_records WHERE `+condition+` RETURNING name, type, text`, args...)
	for _, key := range keys {
		subjects = append(subjects, key.String())
	}
	return subjects, err
}
