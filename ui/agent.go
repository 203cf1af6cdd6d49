package ui

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/regent/regent/broker/agent"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/agents"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/sessions"
)

const (
	// noAgent and byDefault are the choices that leave a field out.
	noAgent   = "a command"
	byDefault = "default"
)

var agentTones = map[link.AgentState]tone{
	link.Working: good, link.NeedsYou: warn, link.Idle: idle, link.Silent: warn, link.Recovering: busy, link.RecoveryNeeded: bad,
}

func agentState(s sessions.Session) templ.Component {
	return mark(agentTones[s.AgentState], strings.ReplaceAll(string(s.AgentState), "_", " "))
}

// doing is an agent's present step.
func doing(s sessions.Session) templ.Component { return styled("muted clip", s.Doing) }

// work is what a session runs, as a line: its command, or its agent and prompt.
func work(command []string, agent api.Name, prompt string) string {
	if agent == "" {
		return commandLine(command)
	}
	return strings.TrimSuffix(string(agent)+": "+prompt, ": ")
}

// agentInputs are those of launchInputs that concern agents and worktrees. The
// style sheet hides the ones that do not fit what is chosen.
func agentInputs(s sessions.New) (first, more []input) {
	yesNo := func(name, label, hint string, value *bool) input {
		return input{Name: name, Label: label, Hint: hint, Options: []string{byDefault, "yes", "no"}, Value: choose(value == nil, byDefault, choose(orZero(value), "yes", "no")), Half: true}
	}
	return []input{
			{Name: "agent", Label: "Run", Options: append([]string{noAgent}, agent.Names()...), Value: choose(s.Agent == "", noAgent, string(s.Agent))},
			{Name: "agent_prompt", Label: "Prompt", Hint: "What the agent is to do first.", Kind: lines, Value: s.Prompt},
		}, []input{
			yesNo("worktree", "Own worktree", "Of the project’s repository. An agent gets one by default.", s.Worktree),
			yesNo("agent_until_idle", "End with its turn", "A schedule’s agent does by default.", s.UntilIdle),
			{Name: "agent_patience", Label: "A request waits for", Hint: "By default `10m`.", Value: choose(s.AnswerWithinSeconds > 0, duration(s.AnswerWithinSeconds), ""), Half: true},
			{Name: "agent_args", Label: "The agent’s own arguments", Hint: "One on each line.", Kind: lines, Value: strings.Join(s.AgentArgs, "\n"), Mono: true},
		}
}

// withAgent returns s with what agentInputs were given.
func (v *visit) withAgent(s sessions.New) sessions.New {
	yesNo := func(field string) *bool { return map[string]*bool{"yes": new(true), "no": new(false)}[v.field(field)] }
	if s.Worktree = yesNo("worktree"); v.field("agent") == noAgent || v.field("agent") == "" {
		s.NewAgent = sessions.NewAgent{}
		return s
	}
	s.Command, s.Agent, s.Prompt, s.UntilIdle = nil, v.name("agent"), v.block("agent_prompt"), yesNo("agent_until_idle")
	s.AgentArgs, s.AnswerWithinSeconds = v.eachLine("agent_args"), orZero(v.seconds("agent_patience"))
	return s
}

// agentPanel is what the session's agent is doing, and what it asks.
func (s sessionView) agentPanel() templ.Component {
	if s.Agent == "" {
		return nil
	}
	items := load[api.List[inbox.Item]](s.visit, with("/inbox", "subject", s.ID, "limit", strconv.Itoa(pageSize))).Items
	return agentNow(s.Doing, only(len(items) > 0, inboxTable(items, "")))
}

var deliveryTones = map[link.Delivery]tone{link.Queued: busy, link.Typed: busy, link.Confirmed: good, link.Unconfirmed: warn}

func showMessages(v *visit) error {
	s := v.session()
	list := listed[agents.Message](v, s.at+"/messages")
	takes := s.controlled() && s.Agent != "" && (!s.State.Final() || s.AgentState == link.RecoveryNeeded)
	return s.tab("/messages", join(only(takes, messageForm(s.at)),
		table("Message,State,Person,Sent", list.Items, "No messages yet. Each is typed once, when the agent is idle.", func(m agents.Message) row {
			return cells(m.ID, styled("message", choose(m.Text == "", "(not shown to you)", m.Text)), mark(deliveryTones[m.State], string(m.State)), text(m.Person), ago(&m.CreatedAt))
		}), v.pager(list.Next)))
}

func sendMessage(v *visit) error {
	return v.change(http.MethodPost, path("sessions", v.param("id"), "messages"), agents.NewMessage{Text: v.block("message")}, v.next())
}
