package sessions

import (
	"context"
	"fmt"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/people"
)

// Recovery says that an agent has ended unfinished, and will not be resumed unasked.
const Recovery inbox.Kind = "agent.recovery"

// alertRecovery passes over an agent that never started, as its launch has said why.
func (s Session) alertRecovery(tx *authority.Tx) {
	if s.AgentState == link.RecoveryNeeded && s.StartedAt != nil {
		Recovery.Alert(tx, inbox.Notice{Key: s.ID, Subject: s.ID, PersonID: s.PersonID, Detail: s.Doing, Message: fmt.Sprintf(
			"%[1]s in session %[2]s has ended unfinished. Its output may say why; `regent session resume %[2]s` tries again.", s.Agent, s.ID)})
	}
}

// resume gives an ended agent another attempt, and its resumes anew. It is then
// attended, so it has no time limit, and outlasts its turn.
func (s *Service) resume(ctx context.Context, c *api.Change, in ref) (Session, error) {
	session, err := s.Find(ctx, &c.Call, in.ID, Control)
	if err != nil {
		return Session{}, err
	} else if session.Agent == "" {
		return Session{}, api.Conflict("session %s is not an agent, so it has no conversation to resume", session.ID)
	}
	if err := people.RequireRun(ctx, c.Tx, session.PersonID, session.Project, session.MachineID); err != nil {
		return Session{}, err
	}
	c.Subject = session.ID
	_, err = authority.Value[bool](ctx, c.Tx, `UPDATE sessions s SET state = 'pending', attempt = attempt + 1, short_runs = 0, exit_code = NULL, error = '',
			max_restarts = CASE WHEN restart = 'never' THEN 0 ELSE attempt + $2 END, time_limit_seconds = 0, until_idle = false,
			stop_requested_at = NULL, ended_at = NULL, sent_in = '', held = false, agent_state = 'recovering', doing = ''
		WHERE id = $1 AND ended_at IS NOT NULL AND archived_at IS NULL AND NOT `+onRevoked+` RETURNING true`, session.ID, maxResumes)
	if err != nil {
		return Session{}, api.IfMissing(err, api.Conflict("session %s can be resumed only once it has ended, and not once it is archived or its machine revoked", session.ID))
	}
	Recovery.Clear(c.Tx, session.ID)
	s.wake(c.Tx, session.MachineID)
	return s.reread(ctx, c.Tx, session.ID)
}
