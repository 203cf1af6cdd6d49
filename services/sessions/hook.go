package sessions

import (
	"context"

	"github.com/regent/regent/authority"
)

// Hook runs in the transaction that records a change to some sessions, so what
// it writes is committed exactly once with it. An error holds the change back.
type Hook func(ctx context.Context, tx *authority.Tx, changed []Session) error

func runHooks(ctx context.Context, tx *authority.Tx, hooks []Hook, changed []Session) error {
	if len(changed) == 0 {
		return nil
	}
	for _, hook := range hooks {
		if err := hook(ctx, tx, changed); err != nil {
			return err
		}
	}
	return nil
}
