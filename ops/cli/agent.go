package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/regent/regent/broker/agent"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/agents"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

const (
	// maxMessage is what the API takes in one body.
	maxMessage   = 1 << 20
	messagePoll  = 100 * time.Millisecond
	messageAwait = 20 * time.Second
)

// agentFlags gives cmd the flags of agents and worktrees. The function that it
// returns completes in, taking an agent's command as its prompt.
func agentFlags(cmd *cobra.Command, in *sessions.New) func() {
	flags := cmd.Flags()
	flags.StringVar((*string)(&in.Agent), "agent", "", "run this coding agent, with the arguments as its prompt: "+strings.Join(agent.Names(), " or "))
	flags.StringArrayVar(&in.AgentArgs, "agent-arg", nil, "give the agent this `ARGUMENT` of its own; may be repeated")
	secondsFlag(cmd, "answer-within", "the `DURATION` for which a permission request waits in the Inbox (default 10m)", func(n int) { in.AnswerWithinSeconds = n })
	untilIdle := flags.Bool("until-idle", false, "end the agent when its turn is over (the default in a schedule)")
	worktree := flags.Bool("worktree", false, "give it its own worktree of the project's repository (the default for an agent)")
	_ = cmd.RegisterFlagCompletionFunc("agent", oneOf(agent.Names()...))
	return func() {
		if flags.Changed("until-idle") {
			in.UntilIdle = untilIdle
		}
		if flags.Changed("worktree") {
			in.Worktree = worktree
		}
		if in.Agent != "" {
			in.Prompt, in.Command = strings.Join(in.Command, " "), nil
		}
	}
}

// describeWork says in a line what a session runs.
func describeWork(command []string, agent api.Name, prompt string) string {
	if agent == "" {
		return shellescape.QuoteCommand(command)
	}
	return strings.TrimSuffix(string(agent)+": "+strings.Join(strings.Fields(prompt), " "), ": ")
}

func describeAgent(s sessions.Session) string {
	return strings.ReplaceAll(string(s.AgentState), "_", " ")
}

// agentRows are those that a session has beyond any other's.
func agentRows(s sessions.Session) [][]string {
	return slices.DeleteFunc([][]string{
		{"Agent", describeAgent(s)},
		{"Doing", s.Doing},
		{"Prompt", s.Prompt},
		{"Conversation", s.Conversation},
		{"Repository", s.Repository},
		{"Branch", s.Branch},
		{"Worktree kept", s.WorktreeKept},
	}, func(row []string) bool { return row[1] == "" })
}

func (a *app) agent() *cobra.Command {
	return noun("agent", "See which coding agents need you, and send them messages",
		a.agentList(),
		a.agentMessage(),
		&cobra.Command{
			Use: "messages SESSION", Short: "List an agent's latest messages, and how far each has got", Args: takes("SESSION"), ValidArgsFunction: completeSession,
			Example: "  regent agent messages k3x7q2mfw5a4zt6b",
			RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
				list, err := client.List[agents.Message](ctx, c, client.Path("sessions", args[0], "messages"), nil, 200)
				if err != nil {
					return err
				}
				return a.print(list, func() {
					table(a, "SENT,PERSON,STATE,TEXT", list.Items, func(m agents.Message) []string {
						return []string{when(&m.CreatedAt), string(m.Person), string(m.State), fmt.Sprintf("%.80s", m.Text)}
					})
				})
			}),
		},
	)
}

func (a *app) agentList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the agents at work, those that need you first", Args: takes(),
		Example: "  regent agent list",
		RunE: a.call(func(ctx context.Context, c *client.Client, _ []string) error {
			list, err := client.List[sessions.Session](ctx, c, client.Path("sessions"), map[string][]string{"agent_state": {"any"}}, 0)
			if err != nil {
				return err
			}
			order := []link.AgentState{link.NeedsYou, link.RecoveryNeeded, link.Idle, link.Silent, link.Recovering, link.Working}
			slices.SortStableFunc(list.Items, func(a, b sessions.Session) int {
				return slices.Index(order, a.AgentState) - slices.Index(order, b.AgentState)
			})
			return a.print(list, func() {
				table(a, "SESSION,AGENT,MACHINE,PROJECT,STATE,DOING", list.Items, func(s sessions.Session) []string {
					return []string{s.ID, string(s.Agent), string(s.Machine), string(s.Project), describeAgent(s), fmt.Sprintf("%.80s", s.Doing)}
				})
			})
		}),
	}
}

func (a *app) agentMessage() *cobra.Command {
	return &cobra.Command{
		Use: "message SESSION [TEXT]", Short: "Send an agent a prompt", Args: takes("SESSION", "[TEXT]"), ValidArgsFunction: completeSession,
		Long: `Queue TEXT, or standard input, to be typed once when the agent is idle. If it is
idle now, wait for its hook to confirm the message, and fail if none does.`,
		Example: "  regent agent message k3x7q2mfw5a4zt6b 'Now add a test.'",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			text := optional(args[1:])
			if len(args) == 1 {
				if atTerminal() {
					return usagef("TEXT is missing; give it, or pipe it in")
				}
				piped, err := io.ReadAll(io.LimitReader(os.Stdin, maxMessage))
				if text = string(piped); err != nil {
					return err
				}
			}
			m, err := client.Post[agents.Message](ctx, c, client.Path("sessions", args[0], "messages"), agents.NewMessage{Text: text})
			if err != nil {
				return err
			}
			m = awaitMessage(ctx, c, args[0], m)
			later := fmt.Sprintf("; `regent agent messages %s` shows how far it gets", args[0])
			err = a.print(m, func() {
				a.say("The message is %s%s.", m.State, choose(m.State == link.Queued || m.State == link.Typed, later, ""))
			})
			if m.State == link.Unconfirmed {
				return errors.New("it was typed, and no hook confirmed it; look at the agent's terminal before you send it again")
			}
			return err
		}),
	}
}

// awaitMessage follows a message for as long as it is about to get further.
func awaitMessage(ctx context.Context, c *client.Client, id string, m agents.Message) agents.Message {
	ctx, cancel := context.WithTimeout(ctx, messageAwait)
	defer cancel()
	for {
		session, _ := client.Get[sessions.Session](ctx, c, client.Path("sessions", id)) // it is queued all the same
		list, _ := client.List[agents.Message](ctx, c, client.Path("sessions", id, "messages"), nil, 200)
		if i := slices.IndexFunc(list.Items, func(other agents.Message) bool { return other.ID == m.ID }); i >= 0 {
			m = list.Items[i]
		}
		if ctx.Err() != nil || m.State != link.Typed && (m.State != link.Queued || session.AgentState != link.Idle) {
			return m
		}
		time.Sleep(messagePoll)
	}
}

func (a *app) sessionResume() *cobra.Command {
	return &cobra.Command{
		Use: "resume SESSION", Short: "Resume the conversation of an agent that has ended", Args: takes("SESSION"), ValidArgsFunction: completeSession,
		Example: "  regent session resume k3x7q2mfw5a4zt6b",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			s, err := client.Post[sessions.Session](ctx, c, client.Path("sessions", args[0], "resume"), nil)
			if err != nil {
				return err
			}
			return a.print(s, func() { a.say("Session %s is recovering.", s.ID) })
		}),
	}
}
