package restore

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/backup/record"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/vault"
)

// Rewind does for a database that went back under living mains what a restore
// and its activation do for a backup. It returns the revocations that were lacking.
func Rewind(ctx context.Context, tx *authority.Tx, keys *cluster.Keyring, revocations []record.Revocation) ([]record.Revocation, error) {
	if _, err := vault.Restored(ctx, tx, keys); err != nil { // a rotation may be lost
		return nil, err
	}
	restored(tx)
	machines.RenewAll(tx)
	var p Plan
	if err := p.apply(ctx, tx, record.Record{Revocations: revocations}, ""); err != nil {
		return nil, err
	}
	return p.Revocations, activated(ctx, tx)
}
