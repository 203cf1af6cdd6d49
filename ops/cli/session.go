package cli

import (
	"context"
	"fmt"
	"net/url"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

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
		a.sessionOutput(),
		&cobra.Command{
			Use: "stop SESSION", Short: "End a session", Args: takes("SESSION"), ValidArgsFunction: completeSession,
			Long:    "Ask a session to end with SIGTERM. It is killed if it has not after ten seconds.",
			Example: "  regent session stop k3x7q2mfw5a4zt6b",
			RunE:    a.call(a.sessionStop),
		},
	)
}

func (a *app) sessionList() *cobra.Command {
	var machine, project, state string
	var limit uint16
	cmd := &cobra.Command{
		Use: "list", Short: "List sessions, newest first", Args: takes(),
		Example: "  regent session list --state running",
		RunE: a.call(func(ctx context.Context, c *client.Client, _ []string) error {
			filters := url.Values{"machine": {machine}, "project": {project}, "state": {state}}
			list, err := client.List[sessions.Session](ctx, c, client.Path("sessions"), filters, int(limit))
			if err != nil {
				return err
			}
			return a.print(list, func() {
				table(a, "SESSION,MACHINE,PROJECT,STATE,CREATED,COMMAND", list.Items, func(s sessions.Session) []string {
					return []string{s.ID, string(s.Machine), string(s.Project), describeState(s), when(&s.CreatedAt), fmt.Sprintf("%.60s", shellescape.QuoteCommand(s.Command))}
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
	cmd.Flags().Uint16Var(&limit, "limit", 50, "how many to list, or 0 for all")
	_ = cmd.RegisterFlagCompletionFunc("machine", completeMachine)
	_ = cmd.RegisterFlagCompletionFunc("project", completeProject)
	return cmd
}

func (a *app) sessionShow(ctx context.Context, c *client.Client, args []string) error {
	s, err := client.Get[sessions.Session](ctx, c, client.Path("sessions", args[0]))
	if err != nil {
		return err
	}
	return a.print(s, func() {
		a.rows(
			[]string{"Session", s.ID},
			[]string{"State", describeState(s)},
			[]string{"Command", shellescape.QuoteCommand(s.Command)},
			[]string{"Machine", string(s.Machine)},
			[]string{"Project", string(s.Project)},
			[]string{"Folder", s.Dir},
			[]string{"Created", when(&s.CreatedAt)},
			[]string{"Started", when(s.StartedAt)},
			[]string{"Ended", when(s.EndedAt)},
			[]string{"Error", s.Error},
		)
	})
}

func (a *app) sessionStop(ctx context.Context, c *client.Client, args []string) error {
	s, err := client.Post[sessions.Session](ctx, c, client.Path("sessions", args[0], "stop"), nil)
	if err != nil {
		return err
	}
	return a.print(s, func() { a.say("Session %s: %s.", s.ID, describeState(s)) })
}

func describeState(s sessions.Session) string {
	switch {
	case s.ExitCode != nil:
		return fmt.Sprintf("%s (%d)", s.State, *s.ExitCode)
	case s.StopRequestedAt != nil && !s.State.Final():
		return "stopping"
	}
	return string(s.State)
}
