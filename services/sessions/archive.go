package sessions

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

func (s *Service) archive(ctx context.Context, c *api.Change, in ref) (Session, error) {
	session, err := s.Find(ctx, &c.Call, in.ID, Control)
	if err != nil {
		return Session{}, err
	} else if !session.State.Final() {
		return Session{}, api.Conflict("session %[1]s has not ended; stop it first with `regent session stop %[1]s`", session.ID)
	}
	c.Subject = session.ID
	if err := s.Archive(ctx, c.Tx, session.ID); err != nil {
		return Session{}, err
	}
	return s.reread(ctx, c.Tx, session.ID)
}

// Archive takes sessions out of the list, and has their machines delete their
// output. Their records stay for 90 days. It passes over those that have not ended.
func (s *Service) Archive(ctx context.Context, tx *authority.Tx, ids ...string) error {
	machineIDs, err := authority.Values[string](ctx, tx, `UPDATE sessions SET archived_at = now(), sent_in = '', env = NULL, agent_state = ''
		WHERE id = ANY($1) AND ended_at IS NOT NULL AND archived_at IS NULL RETURNING machine_id`, ids)
	s.wake(tx, machineIDs...)
	Recovery.Clear(tx, ids...)
	return err
}
