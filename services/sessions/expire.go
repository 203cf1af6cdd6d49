package sessions

import (
	"context"
	"time"

	"github.com/regent/regent/authority"
)

const (
	outputLife  = 90 * 24 * time.Hour
	archiveLife = 90 * 24 * time.Hour
	expireBatch = 2000 // a takeover waits for this transaction
)

// expire archives the sessions that ended long ago, and forgets those that were
// archived long ago.
func (s *Service) expire(ctx context.Context, term *authority.Term) error {
	for ids := make([]string, expireBatch); len(ids) == expireBatch; {
		err := term.Write(ctx, func(ctx context.Context, tx *authority.Tx) (err error) {
			// The end is by the machine's clock, which may be years out.
			ids, err = authority.Values[string](ctx, tx, `SELECT id FROM sessions
				WHERE archived_at IS NULL AND ended_at < now() - $1::interval AND created_at < now() - $1::interval LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED`, outputLife, expireBatch)
			if err != nil || len(ids) == 0 {
				return err
			}
			for _, id := range ids {
				tx.Audit(authority.Entry{Actor: "retention", Action: "session.archive", Subject: id})
			}
			return s.Archive(ctx, tx, ids...)
		})
		if err != nil {
			return err
		}
	}
	return term.Prune(ctx, "sessions s", `archived_at < now() - $1::interval AND (forgotten OR `+onRevoked+`)`, archiveLife)
}
