package sessions

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

func (s *Service) stop(ctx context.Context, c *api.Change, in ref) (Session, error) {
	c.Subject = string(in.ID)
	if err := s.Stop(ctx, c.Tx, c.Subject); err != nil {
		return Session{}, err
	}
	session, err := authority.One[Session](ctx, c.Tx, `SELECT `+columns+` FROM sessions s WHERE id = $1`, in.ID)
	return session, api.IfMissing(err, noSuchSession(in.ID))
}

// Stop asks sessions to end once tx commits, and passes over those that have.
// One that was never sent to its machine is cancelled in tx itself.
func (s *Service) Stop(ctx context.Context, tx *authority.Tx, ids ...string) error {
	stopped, err := authority.All[Session](ctx, tx, `UPDATE sessions s SET stop_requested_at = coalesce(stop_requested_at, now()),
			state = CASE WHEN state = 'pending' AND sent_in IS NULL THEN 'cancelled' ELSE state END,
			ended_at = CASE WHEN state = 'pending' AND sent_in IS NULL THEN now() END,
			sent_in = ''
		WHERE id = ANY($1) AND state IN ('pending', 'running') RETURNING `+columns, ids)
	if err != nil {
		return err
	}
	var ended []Session
	for _, session := range stopped {
		if session.State.Final() {
			ended = append(ended, session)
		} else {
			tx.Wake(s.waker(session.MachineID).Notify)
		}
	}
	return runHooks(ctx, tx, s.OnEnd, ended)
}
