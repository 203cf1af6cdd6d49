package sessions

import (
	"context"
	"fmt"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
)

// Held asks whether a session from before a replacement may be started, or
// started again.
const Held inbox.Kind = "session.held"

// Restored makes every pending session one that may have started since the
// backup, which only its broker's journal can settle.
func Restored(tx *authority.Tx) {
	tx.Queue(`UPDATE sessions SET sent_in = '' WHERE state = 'pending' AND sent_in IS NULL`)
}

// Replace holds back all that would start a command, and returns the sessions.
func Replace(ctx context.Context, tx *authority.Tx) ([]string, error) {
	ids, err := authority.Values[string](ctx, tx, `UPDATE sessions SET held = true
		WHERE ended_at IS NULL AND stop_requested_at IS NULL AND (state = 'pending' OR restart <> 'never') AND machine_id IN (SELECT id FROM machines WHERE revoked_at IS NULL) RETURNING id`)
	for _, id := range ids {
		Held.Ask(tx, inbox.Notice{Key: id, Subject: id, Message: fmt.Sprintf(
			"Session %[1]s is from before the replacement, and is not started or restarted until you allow it; `regent session show %[1]s` says what it runs.", id)})
	}
	return ids, err
}

// AnswerHeld releases a held session, or keeps it from ever being started again.
func (s *Service) AnswerHeld(ctx context.Context, c *api.Change, item inbox.Item) error {
	Held.Clear(c.Tx, item.Key)
	denied := item.Decision == inbox.Deny
	released, err := authority.All[Session](ctx, c.Tx, `UPDATE sessions SET held = false, restart = CASE WHEN $2 THEN 'never' ELSE restart END
		WHERE id = $1 AND ended_at IS NULL RETURNING machine_id, state`, item.Key, denied)
	if len(released) == 0 {
		return err
	}
	if s.wake(c.Tx, released[0].MachineID); denied && released[0].State == link.Pending {
		return s.Stop(ctx, c.Tx, item.Key)
	}
	return nil
}
