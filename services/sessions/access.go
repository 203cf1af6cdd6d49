package sessions

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Intent is what a caller means to do with a session.
type Intent int

const (
	// View reads its record, output or screen.
	View Intent = iota
	// Control types into it, reaches its ports, stops it or archives it.
	Control
)

// visible is true of the rows that $1, a Caller's SeesOnly, may see: an operator
// sees only their own, and only while its project and machine are granted.
const visible = `($1 = '' OR s.person_id = $1 AND may_run($1, s.project, s.machine_id))`

// Find returns a session if the caller may do that with it. One that they may
// not see is not found.
func (s *Service) Find(ctx context.Context, c *api.Call, id api.Name, intent Intent) (Session, error) {
	return s.FindIn(ctx, c.DB, c.Caller, id, intent)
}

// FindIn is Find for a transaction that holds a connection, and so must not wait for another.
func (s *Service) FindIn(ctx context.Context, q authority.Querier, caller api.Caller, id api.Name, intent Intent) (Session, error) {
	session, err := authority.One[Session](ctx, q, `SELECT `+columns+` FROM sessions s WHERE id = $2 AND `+visible, caller.SeesOnly(), id)
	if err != nil {
		return Session{}, api.IfMissing(err, api.Hidden("no session has the ID %.64q; `regent session list` shows them", id))
	}
	if intent == Control && !caller.Controls(session.PersonID) {
		return Session{}, api.Forbidden("you may only watch session %s", session.ID)
	}
	return s.shown(session), nil
}

func (s *Service) show(ctx context.Context, c *api.Call, in ref) (Session, error) {
	return s.Find(ctx, c, in.ID, View)
}

// reread returns a session as tx has left it.
func (s *Service) reread(ctx context.Context, tx *authority.Tx, id string) (Session, error) {
	session, err := authority.One[Session](ctx, tx, `SELECT `+columns+` FROM sessions s WHERE id = $1`, id)
	return s.shown(session), err
}

// Disown keeps a person's sessions from starting, and so from getting a project's
// secrets, where they may no longer run. What is running goes on, for an owner to stop.
func (s *Service) Disown(ctx context.Context, tx *authority.Tx, personID string) error {
	waiting, err := authority.Values[string](ctx, tx, `WITH theirs AS (
		UPDATE sessions SET restart = 'never' WHERE person_id = $1 AND ended_at IS NULL AND NOT may_run($1, project, machine_id) RETURNING id, state)
		SELECT id FROM theirs WHERE state = 'pending'`, personID)
	if err != nil {
		return err
	}
	return s.Stop(ctx, tx, waiting...)
}
