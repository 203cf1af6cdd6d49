package sessions

import (
	"context"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
)

// The restart policies.
const (
	Never     api.Name = "never"
	OnFailure api.Name = "on-failure"
	Always    api.Name = "always"
)

const (
	firstBackoff = time.Second
	maxBackoff   = time.Minute
	// steadyRun is how long an attempt must last for the backoff to start over.
	steadyRun = time.Minute
	// restartBatch bounds a transaction, which a handover waits for.
	restartBatch = 1000
)

// after returns the session as an event of its machine leaves it, and how long
// to wait if it is to be started again.
func (s Session) after(event link.Status) (_ Session, backoff time.Duration) {
	s.Attempt, s.State, s.RestartAt = event.Attempt, event.State, nil
	if s.StartedAt == nil {
		s.StartedAt = event.StartedAt
	}
	switch {
	case !event.State.Final():
		s.Error = ""
		return s, 0
	case event.State == link.Cancelled && s.LastExitCode != nil:
		s.State = link.Exited // stopped between two attempts, so it ends as the last one did
	default:
		s.LastExitCode, s.Error = event.ExitCode, event.Error
	}
	if event.StartedAt != nil && event.EndedAt.Sub(*event.StartedAt) >= steadyRun {
		s.ShortRuns = 0
	}
	backoff = min(firstBackoff<<min(s.ShortRuns, 16), maxBackoff)
	if !s.restarts(event, backoff) {
		s.ExitCode, s.LastExitCode, s.EndedAt = s.LastExitCode, nil, event.EndedAt
		return s, 0
	}
	s.Attempt, s.State, s.ShortRuns = s.Attempt+1, link.Pending, s.ShortRuns+1
	return s, backoff
}

func (s Session) restarts(end link.Status, backoff time.Duration) bool {
	switch {
	case s.Restart == Never, s.StopRequestedAt != nil, end.State == link.Cancelled:
		return false
	case s.StartedAt == nil: // it has never worked, which is more likely a typing error than a passing fault
		return false
	case s.MaxRestarts > 0 && s.Attempt > s.MaxRestarts:
		return false
	case s.TimeLimitSeconds > 0 && end.EndedAt.Add(backoff).Sub(*s.StartedAt) >= time.Duration(s.TimeLimitSeconds)*time.Second:
		return false
	}
	return s.Restart == Always || end.ExitCode == nil || *end.ExitCode != 0
}

// restart releases each session to dispatch when its backoff is over. The
// backoff is a time in its row, so a new leader neither skips nor extends it.
func (s *Service) restart(ctx context.Context, term *authority.Term) error {
	for {
		changed := s.backoffs.Changed()
		wait, err := authority.Value[*time.Duration](ctx, s.DB, `SELECT min(restart_at) - now() FROM sessions WHERE restart_at IS NOT NULL`)
		if err != nil {
			return err
		}
		if wait != nil && *wait <= 0 {
			if err := term.Write(ctx, s.release); err != nil {
				return err
			}
			continue
		}
		var due <-chan time.Time
		if wait != nil {
			due = time.After(*wait)
		}
		select {
		case <-due:
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Service) release(ctx context.Context, tx *authority.Tx) error {
	machineIDs, err := authority.Values[string](ctx, tx, `UPDATE sessions SET restart_at = NULL
		WHERE id IN (SELECT id FROM sessions WHERE restart_at <= now() LIMIT $1) AND restart_at <= now() RETURNING machine_id`, restartBatch)
	s.wake(tx, machineIDs...)
	return err
}
