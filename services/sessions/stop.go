package sessions

import (
	"cmp"
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

type stopRequest struct {
	ID api.Name `param:"id" json:"-"`
	// GraceSeconds replaces the session's own.
	GraceSeconds *int `json:"grace_seconds,omitempty" validate:"omitempty,min=0,max=3600"`
}

func (s *Service) stop(ctx context.Context, c *api.Change, in stopRequest) (Session, error) {
	session, err := s.Find(ctx, &c.Call, in.ID, Control)
	if err != nil {
		return Session{}, err
	}
	c.Subject = session.ID
	if in.GraceSeconds != nil {
		c.Tx.Queue(`UPDATE sessions SET grace_seconds = $2 WHERE id = $1 AND ended_at IS NULL`, session.ID, in.GraceSeconds)
	}
	if err := s.Stop(ctx, c.Tx, session.ID); err != nil {
		return Session{}, err
	}
	if err := s.giveUp(ctx, c.Tx, session.ID); err != nil {
		return Session{}, err
	}
	return s.reread(ctx, c.Tx, session.ID)
}

// giveUp closes the record of a session whose machine is revoked, and so will
// never report its end. Only a person's stop does this.
func (s *Service) giveUp(ctx context.Context, tx *authority.Tx, id string) error {
	ended, err := authority.All[Session](ctx, tx, `UPDATE sessions s SET state = 'lost', exit_code = NULL, ended_at = now(),
			error = 'its machine was revoked, so the command could not be stopped and may still be running there'
		WHERE id = $1 AND ended_at IS NULL AND `+onRevoked+` RETURNING `+columns, id)
	if err != nil {
		return err
	}
	return cmp.Or(runHooks(ctx, tx, s.OnAgentEnd, ended), runHooks(ctx, tx, s.OnEnd, ended))
}

// Stop asks sessions to end once tx commits, and passes over those that have.
// One whose attempt was never sent to its machine ends in tx itself.
func (s *Service) Stop(ctx context.Context, tx *authority.Tx, ids ...string) error {
	stopped, err := authority.All[Session](ctx, tx, `UPDATE sessions s SET stop_requested_at = coalesce(stop_requested_at, now()),
			state = CASE WHEN state = 'running' OR sent_in IS NOT NULL THEN state WHEN exit_code IS NULL THEN 'cancelled' ELSE 'exited' END,
			ended_at = CASE WHEN state = 'pending' AND sent_in IS NULL THEN now() END,
			restart_at = NULL, sent_in = ''
		WHERE id = ANY($1) AND ended_at IS NULL RETURNING `+columns, ids)
	if err != nil {
		return err
	}
	var ended []Session
	for _, session := range stopped {
		if session.State.Final() {
			ended = append(ended, session)
		} else {
			s.wake(tx, session.MachineID)
		}
	}
	return runHooks(ctx, tx, s.OnEnd, ended)
}
