// Package agents stands between people and coding agents: it puts what an agent
// asks in the Inbox, and takes answers and messages back.
//
// An agent's notes are committed once, with their spool's offset. An answer or a
// message is committed first and then offered, by any leader and as often as it
// takes; the session's runner acts on each once, and says so in a note.
//
//	permission: asked -> answered -> settled, or asked -> settled without an answer
//	message:    queued -> typed -> confirmed | unconfirmed
package agents

import (
	"context"
	"embed"
	"fmt"
	"net/http"
	"strings"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/sessions"
)

// Migrations holds the table of messages.
//
//go:embed *.sql
var Migrations embed.FS

// The subject of each is the session's ID.
const (
	// Permission asks whether an agent may use a tool.
	Permission inbox.Kind = "permission"
	// Publication asks whether a port of its machine may become a site.
	Publication inbox.Kind = "agent.publish"
	// Waiting says that it needs a person at its terminal.
	Waiting inbox.Kind = "agent.waiting"
)

// Publisher makes a site in the caller's name.
type Publisher func(ctx context.Context, c *api.Change, machine api.Name, p link.Publication) error

// Service serves messages and, on the leader, carries them and answers to agents.
type Service struct {
	sessions           *sessions.Service
	publish            Publisher
	answered, tellable cluster.Signal
}

// New returns a service that hears what the agents among the sessions report.
func New(of *sessions.Service, publish Publisher) *Service {
	s := &Service{sessions: of, publish: publish}
	of.OnNotes, of.OnAgentEnd = s.hear, append(of.OnAgentEnd, end)
	return s
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Write("agent.message", api.Spec{Pattern: "POST /api/v1/sessions/{id}/messages", Summary: "Queue a message for an agent", Access: api.Operator, Status: http.StatusCreated}, s.queue),
		api.Read(api.Spec{Pattern: "GET /api/v1/sessions/{id}/messages", Summary: "List an agent's messages, newest first", Access: api.Viewer}, s.list),
	}
}

// Workers returns what the leader runs for agents.
func (s *Service) Workers() []authority.Worker {
	return []authority.Worker{
		courier("agents' answers", &s.answered, s.answerErrands),
		courier("agents' messages", &s.tellable, s.messageErrands),
	}
}

func (s *Service) hear(_ context.Context, tx *authority.Tx, notes []sessions.Noted) error {
	for _, n := range notes {
		session := n.Session
		switch {
		case n.Asked != nil:
			ask(tx, session, *n.Asked)
			tx.Wake(s.answered.Notify)
		case n.Settled != nil:
			settle(tx, session, *n.Settled)
		case n.Told != nil:
			receive(tx, session, *n.Told)
		case n.Publish != nil:
			askToPublish(tx, session, *n.Publish)
		}
		needsPerson := func(state link.AgentState) bool { return state == link.NeedsYou || state == link.RecoveryNeeded }
		if needsPerson(n.State) && n.Asking == 0 {
			Waiting.Alert(tx, notice(session, session.ID, n.Doing, "needs you at its terminal: `regent attach %s`.", session.ID))
		} else if needsPerson(session.AgentState) {
			Waiting.Clear(tx, session.ID)
		}
		if n.State == link.Idle {
			tx.Wake(s.tellable.Notify)
		}
	}
	return nil
}

// end clears what only the attempt that has ended could have taken up.
func end(ctx context.Context, tx *authority.Tx, ended []sessions.Session) error {
	var ids []string
	for _, session := range ended {
		ids = append(ids, session.ID)
	}
	tx.Queue(`UPDATE agent_messages SET state = 'unconfirmed' WHERE session_id = ANY($1) AND state = 'typed'`, ids)
	kinds := []inbox.Kind{Permission, Publication, Waiting}
	keys, err := authority.Values[string](ctx, tx, `SELECT key FROM inbox WHERE kind = ANY($1) AND subject = ANY($2) AND cleared_at IS NULL`, kinds, ids)
	for _, kind := range kinds {
		kind.Clear(tx, keys...)
	}
	return err
}

// notice makes an item of the session's person. A machine's text cannot be relied
// on to be storable, and one note that is not would hold up all its others.
func notice(session sessions.Session, key, detail, format string, args ...any) inbox.Notice {
	where := fmt.Sprintf("%s in session %s on %s ", session.Agent, session.ID, session.Machine)
	return inbox.Notice{Key: key, Subject: session.ID, PersonID: session.PersonID, Message: where + storable(fmt.Sprintf(format, args...)), Detail: storable(detail)}
}

func storable(text string) string { return strings.ReplaceAll(text, "\x00", `\u0000`) }
