package machines

import (
	"context"
	"fmt"
	"slices"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// RevokeAgain repeats a revocation that a backup lacks.
func RevokeAgain(ctx context.Context, tx *authority.Tx, machineID string) error {
	names, err := authority.Values[api.Name](ctx, tx, `SELECT name FROM machines WHERE id = $1 AND revoked_at IS NULL`, machineID)
	if len(names) > 0 {
		_, err = revoke(ctx, tx, names[0])
	}
	return err
}

// RenewAll has every key replaced, since a database that went back may have
// brought a retired one back.
func RenewAll(tx *authority.Tx) {
	tx.Queue(`UPDATE machines SET renew_at = least(renew_at, now()) WHERE revoked_at IS NULL`)
}

// Replace revokes every machine that has none of the given keys, and leaves the
// others no key but that one.
func Replace(ctx context.Context, tx *authority.Tx, keep []string) (kept, revoked []string, _ error) {
	tx.Queue(`UPDATE machines SET key_id = next_key_id, expires_at = next_expires_at, next_key_id = NULL WHERE next_key_id = ANY($1)`, keep)
	tx.Queue(`UPDATE machines SET next_key_id = NULL, next_expires_at = NULL, next_delivered_at = NULL`)
	all, err := authority.All[Machine](ctx, tx, `SELECT name, key_id FROM machines WHERE revoked_at IS NULL ORDER BY name`)
	if err != nil {
		return nil, nil, err
	}
	for _, keyID := range keep {
		if !slices.ContainsFunc(all, func(m Machine) bool { return m.KeyID == keyID }) {
			return nil, nil, fmt.Errorf("no machine in the backup has the fingerprint %.70q, or it is revoked; `regent broker fingerprint` shows a machine's", keyID)
		}
	}
	for _, m := range all {
		if slices.Contains(keep, m.KeyID) {
			kept = append(kept, string(m.Name))
			continue
		}
		if _, err := revoke(ctx, tx, m.Name); err != nil {
			return nil, nil, err
		}
		revoked = append(revoked, string(m.Name))
	}
	return kept, revoked, nil
}
