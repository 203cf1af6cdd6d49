package sessions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/agent"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
)

const (
	// maxResumes is how often a conversation is resumed before a person is asked.
	maxResumes           = 3
	defaultAnswerSeconds = 600
)

// NewAgent is the part of a request that asks for a coding agent.
type NewAgent struct {
	Agent     api.Name `json:"agent,omitempty"`
	Prompt    string   `json:"prompt,omitempty" validate:"max=30000"` // Linux allows an argument 128 KiB
	AgentArgs []string `json:"agent_args,omitempty" validate:"max=256"`
	// UntilIdle ends the session with the agent's turn.
	UntilIdle           *bool `json:"until_idle,omitempty"`
	AnswerWithinSeconds int   `json:"answer_within_seconds,omitempty" validate:"min=0,max=86400"`
}

// Coding describes a session's agent, if it is one.
type Coding struct {
	Agent               api.Name        `json:"agent,omitempty"`
	Prompt              string          `json:"prompt,omitempty"`
	UntilIdle           bool            `json:"until_idle,omitzero"`
	AnswerWithinSeconds int             `json:"answer_within_seconds,omitzero"`
	AgentState          link.AgentState `json:"agent_state,omitempty" jsonschema:"enum=working,enum=needs_you,enum=idle,enum=unknown,enum=recovering,enum=recovery_needed"`
	Doing               string          `json:"doing,omitempty"`
	Conversation        string          `json:"conversation,omitempty"`
}

// Noted is an agent's note, with its session as it was before.
type Noted struct {
	Session Session
	link.Note
}

func (n New) checkAgent() error {
	switch {
	case n.Agent == "" && (n.Prompt != "" || len(n.AgentArgs) > 0 || n.UntilIdle != nil && *n.UntilIdle || n.AnswerWithinSeconds > 0):
		return api.Invalid("prompt, agent_args, until_idle and answer_within_seconds need an agent")
	case n.Agent == "":
	case !slices.Contains(agent.Names(), string(n.Agent)):
		return api.Invalid("agent must be one of: %s", strings.Join(agent.Names(), " "))
	case len(n.Command) > 0:
		return api.Invalid("give command or agent, not both; an agent's own flags go in agent_args")
	case n.Restart == Always || n.MaxRestarts > maxResumes:
		return api.Invalid("an agent is resumed only after a failure, and at most %d times", maxResumes)
	}
	return nil
}

// asCommand fills in what an agent has in common with any other session.
func (n New) asCommand() New {
	if n.Agent != "" {
		n.Command, n.Prompt = append([]string{string(n.Agent)}, n.AgentArgs...), strings.TrimSpace(strings.ReplaceAll(n.Prompt, "\r\n", "\n"))
		n.Restart, n.AnswerWithinSeconds = cmp.Or(n.Restart, OnFailure), cmp.Or(n.AnswerWithinSeconds, defaultAnswerSeconds)
		if n.Restart != Never {
			n.MaxRestarts = cmp.Or(n.MaxRestarts, maxResumes)
		}
	}
	return n
}

func (c Coding) launch() *link.AgentLaunch {
	if c.Agent == "" {
		return nil
	}
	return &link.AgentLaunch{Prompt: c.Prompt, Conversation: c.Conversation, UntilIdle: c.UntilIdle, AnswerSeconds: c.AnswerWithinSeconds}
}

func (s Session) noting(note link.Note) Session {
	known := []link.AgentState{link.Working, link.NeedsYou, link.Idle, link.Recovering, link.RecoveryNeeded}
	if s.AgentState = note.State; !slices.Contains(known, note.State) {
		s.AgentState = link.Silent
	}
	s.Doing, s.Conversation = storableText(note.Doing), storableText(cmp.Or(note.Conversation, s.Conversation))
	return s
}

// agentAfter is given the session as the event has left it.
func (s Session) agentAfter(event link.Status) Coding {
	c := s.Coding
	if c.Agent == "" || !event.State.Final() {
		return c
	}
	switch c.AgentState, c.Doing = "", ""; {
	case !s.State.Final():
		c.AgentState = link.Recovering
	case s.StopRequestedAt != nil, s.State == link.Cancelled, s.ExitCode != nil && *s.ExitCode == 0, s.Error == link.TimedOut, s.Error == TooLate:
	default:
		c.AgentState, c.Doing = link.RecoveryNeeded, s.Error
		if s.ExitCode != nil {
			c.Doing = fmt.Sprintf("it exited with code %d", *s.ExitCode)
		}
	}
	return c
}

func (s Session) agentShown() Coding {
	c := s.Coding
	switch {
	case c.Agent == "":
	case s.State == Unknown:
		c.AgentState = link.Silent
	case s.State.Final() && c.AgentState != link.RecoveryNeeded:
		c.AgentState, c.Doing = "", ""
	}
	return c
}

// saveAgents takes one statement, however many agents are busy.
func (s *Service) saveAgents(ctx context.Context, tx *authority.Tx, now map[string]Session, noted []Noted, ended []Session) error {
	if len(noted)+len(ended) == 0 {
		return nil
	}
	var ids, states, doings, conversations []string
	for id, session := range now {
		if session.Agent != "" {
			ids, states = append(ids, id), append(states, string(session.AgentState))
			doings, conversations = append(doings, session.Doing), append(conversations, session.Conversation)
		}
	}
	tx.Queue(`UPDATE sessions s SET agent_state = a.state, doing = a.doing, conversation = a.conversation
		FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) a (id, state, doing, conversation) WHERE s.id = a.id`, ids, states, doings, conversations)
	for _, session := range ended {
		session.alertRecovery(tx)
	}
	if err := s.OnNotes(ctx, tx, noted); err != nil {
		return err
	}
	return runHooks(ctx, tx, s.OnAgentEnd, ended)
}
