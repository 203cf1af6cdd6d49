package backup

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/backup/record"
)

// Restored completes the row of the backup that a database came from.
func Restored(tx *authority.Tx, m archive.Manifest) { tx.Queue(markGood, m.ID, m.Size, m.TakenAt) }

// Replace forgets the kit, which cannot verify what the new key signs.
func Replace(tx *authority.Tx) { tx.Queue(`DELETE FROM backup_kit`) }

// Missing adds to a restored database's own record the revocations that it
// lacks, and returns them for the caller to repeat. Nothing that tx revokes from
// here on is recorded a second time.
func Missing(ctx context.Context, tx *authority.Tx, recorded []record.Revocation) ([]record.Revocation, error) {
	tx.Queue(`SELECT set_config('regent.restoring', 'on', true)`)
	return authority.All[record.Revocation](ctx, tx, `WITH added AS (
			INSERT INTO revocations (id, at, kind, key, unsent)
			SELECT id, at, kind, key, ARRAY(SELECT address FROM backup_targets) FROM json_to_recordset($1) AS r (id text, at timestamptz, kind text, key text[])
			ON CONFLICT (id) DO NOTHING RETURNING id, at, kind, key)
		SELECT * FROM added ORDER BY at`, recorded)
}
