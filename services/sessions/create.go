package sessions

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/people"
)

func (s *Service) create(ctx context.Context, c *api.Change, in New) (Session, error) {
	c.Subject = api.NewID()
	machine, err := machines.Choose(ctx, c.Tx, s.Links, machines.Want{Name: in.Machine, Labels: in.Labels, PersonID: c.Caller.ID})
	if err != nil {
		return Session{}, err
	}
	if err := people.RequireRun(ctx, c.Tx, c.Caller.ID, in.Project, machine.ID); err != nil {
		return Session{}, err
	}
	var created sealedSession
	if machine.Online {
		c.Tx.Wake(func() { s.hurry(c.Tx, created) }) // ahead of Start's own waking
	}
	refused, err := s.Start(ctx, c.Tx, Request{New: in, ID: c.Subject, PersonID: c.Caller.ID, MachineID: machine.ID, hurried: machine.Online})
	if err != nil {
		return Session{}, err
	} else if problem := refused[c.Subject]; problem != nil {
		return Session{}, problem
	}
	created, err = authority.One[sealedSession](ctx, c.Tx, `SELECT env, `+columns+` FROM sessions s WHERE id = $1`, c.Subject)
	return created.Session, err
}

type sealedSession struct {
	Session
	Env []byte
}

// hurry gives a new session straight to its dispatcher, if that is idle. An
// acknowledged commit is settled, so the launch need not wait for another.
func (s *Service) hurry(tx *authority.Tx, created sealedSession) {
	if !tx.Acknowledged() {
		return
	}
	select {
	case s.desk(created.MachineID).express <- order{
		ID: created.ID, Attempt: created.Attempt, Project: created.Project, Command: created.Command, Dir: created.Dir, Env: created.Env,
		GraceSeconds: created.GraceSeconds, TimeLimitSeconds: created.TimeLimitSeconds, Worktree: created.Worktree, Coding: created.Coding,
	}:
	default:
	}
}
