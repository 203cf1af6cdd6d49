package agents

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/sessions"
)

var requestID = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

func permissionKey(session, request string) string { return session + " " + request }

// ask names only the tool in the message, which webhooks carry off.
func ask(tx *authority.Tx, session sessions.Session, p link.Permission) {
	if requestID.MatchString(p.ID) && len(p.Input) <= link.MaxPermissionInput {
		tool, _, _ := strings.Cut(p.Summary, ": ")
		Permission.Ask(tx, notice(session, permissionKey(session.ID, p.ID), p.Input, "asks to use %.200s.", tool))
	}
}

// settle records what the hook was really told.
func settle(tx *authority.Tx, session sessions.Session, v link.Verdict) {
	if !requestID.MatchString(v.ID) {
		return
	}
	Permission.Clear(tx, permissionKey(session.ID, v.ID))
	action := "agent.unanswered"
	switch v.Decision {
	case link.Allow:
		action = "agent.allowed"
	case link.Deny:
		action = "agent.denied"
	}
	tx.Audit(authority.Entry{Actor: fmt.Sprint("machine ", session.Machine), Action: action, Subject: session.ID})
}

// AnswerPermission is the inbox's effect for a Permission.
func (s *Service) AnswerPermission(ctx context.Context, c *api.Change, item inbox.Item) error {
	c.Tx.Wake(s.answered.Notify)
	_, err := s.controlled(ctx, c, item.Subject)
	return err
}

func (s *Service) controlled(ctx context.Context, c *api.Change, id string) (sessions.Session, error) {
	return s.sessions.FindIn(ctx, c.Tx, c.Caller, api.Name(id), sessions.Control)
}

// answerErrands tell each machine where its requests stand. That one is still open
// is news too, since a hook does not wait for a cluster that is away.
func (s *Service) answerErrands(ctx context.Context, term *authority.Term) (errands []errand, _ error) {
	standing, err := authority.All[struct {
		ID, Key, MachineID string
		Decision           link.Decision
	}](ctx, s.sessions.DB, `SELECT i.id, key, machine_id, decision FROM (SELECT id, key, subject, decision FROM inbox WHERE kind = $1 AND cleared_at IS NULL) i
		JOIN sessions s ON s.id = i.subject`, Permission)
	if err != nil {
		return nil, err
	}
	var decided []string
	for _, item := range standing {
		if item.Decision != link.Undecided && s.sessions.Links.Get(item.MachineID) != nil {
			decided = append(decided, item.ID)
		}
	}
	safe, err := settled(ctx, term, `SELECT id || decision FROM inbox WHERE id = ANY($1)`, decided)
	byMachine := map[string][]link.Verdict{}
	for _, item := range standing {
		if !slices.Contains(safe, item.ID+string(item.Decision)) {
			item.Decision = link.Undecided
		}
		session, request, _ := strings.Cut(item.Key, " ")
		byMachine[item.MachineID] = append(byMachine[item.MachineID], link.Verdict{Session: session, ID: request, Decision: item.Decision})
	}
	for id, verdicts := range byMachine {
		errands = append(errands, func(ctx context.Context) {
			if l := s.sessions.Links.Get(id); l != nil {
				answer(ctx, term, l, verdicts)
			}
		})
	}
	return errands, err
}

// answer clears the requests that are over. Their notes would, unless the database
// was restored.
func answer(ctx context.Context, term *authority.Term, l *machines.Link, verdicts []link.Verdict) {
	over, _ := link.Answer.Call(ctx, l.Conn, machines.AuthorityOf(term), verdicts)
	for _, v := range verdicts {
		if slices.Contains(over, v.ID) {
			_ = term.Write(ctx, func(_ context.Context, tx *authority.Tx) error { // one at a time, so as not to deadlock with notes
				Permission.Clear(tx, permissionKey(v.Session, v.ID))
				return nil
			})
		}
	}
}
