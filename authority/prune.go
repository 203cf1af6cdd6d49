package authority

import (
	"context"
	"fmt"
)

const pruneBatch = 2000 // a takeover waits for this transaction

// Prune deletes the rows of a table that match a condition, a batch at a time.
// It passes over those that another write holds.
func (t *Term) Prune(ctx context.Context, table, condition string, args ...any) (err error) {
	sql := fmt.Sprintf(`WITH gone AS (DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(SELECT ctid FROM %[1]s WHERE %[2]s LIMIT %[3]d FOR UPDATE SKIP LOCKED)) RETURNING 1)
		SELECT count(*) FROM gone`, table, condition, pruneBatch)
	for pruned := pruneBatch; pruned == pruneBatch && err == nil; {
		err = t.Write(ctx, func(ctx context.Context, tx *Tx) (err error) {
			pruned, err = Value[int](ctx, tx, sql, args...)
			return err
		})
	}
	return err
}
