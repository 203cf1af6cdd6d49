package cli

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/sessions"
)

var completeSession = completeFrom("sessions", "id")

func (a *app) session() *cobra.Command {
	return noun("session", "Start, see and stop sessions",
		a.sessionCreate(),
		a.sessionList(),
		&cobra.Command{
			Use: "show SESSION", Short: "Show a session", Args: takes("SESSION"), ValidArgsFunction: completeSession,
			Example: "  regent session show k3x7q2mfw5a4zt6b --json",
			RunE:    a.call(a.sessionShow),
		},
		a.sessionLogs(),
		a.sessionSend(),
		a.sessionWait(),
		a.sessionChanges(),
		a.sessionStop(),
		a.sessionResume(),
		&cobra.Command{
			Use: "archive SESSION", Short: "Put an ended session away, and delete its output", Args: takes("SESSION"), ValidArgsFunction: completeSession,
			Long:    "Take an ended session out of the list, and delete its output from its machine.\nIts record stays for 90 days, under 'regent session list --archived'.",
			Example: "  regent session archive k3x7q2mfw5a4zt6b",
			RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
				s, err := client.Post[sessions.Session](ctx, c, client.Path("sessions", args[0], "archive"), nil)
				if err != nil {
					return err
				}
				return a.print(s, func() {
					a.say("Session %s is archived.%s", s.ID, choose(s.Branch == "", "", " Its worktree is removed only if all in it is committed; `regent session show` says if it was kept."))
				})
			}),
		},
	)
}

func (a *app) sessionList() *cobra.Command {
	var machine, project, state string
	var archived bool
	var limit uint16
	cmd := &cobra.Command{
		Use: "list", Short: "List sessions, newest first", Args: takes(),
		Example: "  regent session list --state running",
		RunE: a.call(func(ctx context.Context, c *client.Client, _ []string) error {
			filters := url.Values{"machine": {machine}, "project": {project}, "state": {state}, "archived": {strconv.FormatBool(archived)}}
			list, err := client.List[sessions.Session](ctx, c, client.Path("sessions"), filters, int(limit))
			if err != nil {
				return err
			}
			return a.print(list, func() {
				table(a, "SESSION,MACHINE,PROJECT,STATE,CREATED,COMMAND", list.Items, func(s sessions.Session) []string {
					return []string{s.ID, string(s.Machine), string(s.Project), describeState(s), when(&s.CreatedAt), fmt.Sprintf("%.60s", describeWork(s.Command, s.Agent, s.Prompt))}
				})
				if list.Next != "" {
					a.note("there are older sessions; --limit 0 lists them all")
				}
			})
		}),
	}
	cmd.Flags().StringVar(&machine, "machine", "", "only on this machine")
	cmd.Flags().StringVar(&project, "project", "", "only in this project")
	cmd.Flags().StringVar(&state, "state", "", "only in this state")
	cmd.Flags().BoolVar(&archived, "archived", false, "list the archived ones instead")
	cmd.Flags().Uint16Var(&limit, "limit", 50, "how many to list, or 0 for all")
	_ = cmd.RegisterFlagCompletionFunc("machine", completeMachine)
	_ = cmd.RegisterFlagCompletionFunc("project", completeProject)
	_ = cmd.RegisterFlagCompletionFunc("state", oneOf("pending", "running", "unknown", "exited", "failed", "cancelled", "lost"))
	return cmd
}

func (a *app) sessionShow(ctx context.Context, c *client.Client, args []string) error {
	s, err := client.Get[sessions.Session](ctx, c, client.Path("sessions", args[0]))
	if err != nil {
		return err
	}
	return a.print(s, func() {
		a.rows(append([][]string{
			{"Session", s.ID},
			{"State", describeState(s)},
			{"Command", shellescape.QuoteCommand(s.Command)},
			{"Person", string(s.Person)},
			{"Machine", string(s.Machine)},
			{"Project", string(s.Project)},
			{"Folder", s.Dir},
			{"Restart", string(s.Restart)},
			{"Attempt", strconv.Itoa(s.Attempt) + choose(s.MaxRestarts > 0, fmt.Sprint(" of ", s.MaxRestarts+1), "")},
			{"Time limit", choose(s.TimeLimitSeconds > 0, (time.Duration(s.TimeLimitSeconds) * time.Second).String(), "")},
			{"Created", when(&s.CreatedAt)},
			{"Started", when(s.StartedAt)},
			{"Restarts at", when(s.RestartAt)},
			{"Ended", when(s.EndedAt)},
			{"Archived", when(s.ArchivedAt)},
			{"Error", s.Error},
		}, agentRows(s)...)...)
	})
}

func (a *app) sessionStop() *cobra.Command {
	var in struct {
		GraceSeconds *int `json:"grace_seconds,omitempty"`
	}
	cmd := &cobra.Command{
		Use: "stop SESSION", Short: "End a session", Args: takes("SESSION"), ValidArgsFunction: completeSession,
		Long:    "Send SIGTERM to all of a session's processes, and SIGKILL to those that outlast\nits grace period. It is not restarted.",
		Example: "  regent session stop k3x7q2mfw5a4zt6b\n  regent session stop --grace 0 k3x7q2mfw5a4zt6b",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			s, err := client.Post[sessions.Session](ctx, c, client.Path("sessions", args[0], "stop"), in)
			if err != nil {
				return err
			}
			return a.print(s, func() { a.say("Session %s: %s.", s.ID, describeState(s)) })
		}),
	}
	secondsFlag(cmd, "grace", "the `DURATION` between SIGTERM and SIGKILL, instead of the session's own", func(n int) { in.GraceSeconds = &n })
	return cmd
}

func describeState(s sessions.Session) string {
	switch {
	case s.AgentState != "" && s.State != sessions.Unknown && (s.StopRequestedAt == nil || s.State.Final()):
		return fmt.Sprintf("%s (%s)", s.State, describeAgent(s))
	case s.ExitCode != nil:
		return fmt.Sprintf("%s (%d)", s.State, *s.ExitCode)
	case s.State == sessions.Unknown:
		return "unknown (machine unreachable)"
	case s.StopRequestedAt != nil && !s.State.Final():
		return "stopping"
	case s.State == link.Pending && s.LastExitCode != nil:
		return fmt.Sprintf("restarting (after %d)", *s.LastExitCode)
	case s.State == link.Pending && s.Attempt > 1:
		return "restarting"
	}
	return string(s.State)
}
