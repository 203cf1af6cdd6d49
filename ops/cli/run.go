package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/sessions"
)

func (a *app) run() *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use: "run [flags] -- COMMAND...", Short: "Run a command on a machine, and follow it",
		Long: `Run a command in tmux on a machine, print its output, and exit with its code.
A failover only pauses this. Ctrl-C leaves the command running.
With --json, print the finished session instead of its output.

With --agent, the arguments are a prompt, and a terminal is attached to the agent.`,
		Example: `  regent run -- make test
  regent run --machine laptop --dir src/web --env PORT=3000 --detach -- npm start
  regent run --label os=linux --restart on-failure --time-limit 2h -- ./import.sh
  regent run --agent claude --project web "fix the login bug"`,
	}
	launch := a.launchFlags(cmd)
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "print the session's ID and return at once")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		session, err := launch(ctx, c, args)
		if err != nil {
			return err
		}
		if detach {
			return a.printID(session)
		}
		if session.Agent != "" && !a.json && atTerminal() && toTerminal() {
			if err = a.work(ctx, c, session.ID, client.Write); !hasStatus(err, http.StatusConflict) { // or it has ended already
				return a.leave(ctx, c, session.ID, err)
			}
		}
		err = a.follow(ctx, c, session.ID)
		if ctx.Err() != nil {
			return fmt.Errorf("session %[1]s goes on; end it with `regent session stop %[1]s`", session.ID)
		}
		return err
	})
	return cmd
}

func (a *app) sessionCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create [flags] -- COMMAND...", Short: "Start a session and print its ID",
		Example: "  regent session create --machine laptop -- npm start",
	}
	launch := a.launchFlags(cmd)
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		session, err := launch(ctx, c, args)
		if err != nil {
			return err
		}
		return a.printID(session)
	})
	return cmd
}

func (a *app) printID(s sessions.Session) error { return a.print(s, func() { a.say("%s", s.ID) }) }

// follow returns the session's outcome as this process's own.
func (a *app) follow(ctx context.Context, c *client.Client, id string) error {
	if !a.json {
		if err := a.copyOutput(ctx, c, id, true); err != nil {
			return err
		}
	}
	session, err := c.AwaitEnd(ctx, id, a.note)
	if err != nil {
		return err
	}
	return a.outcome(session)
}

// outcome makes a finished session's end this process's own.
func (a *app) outcome(session sessions.Session) error {
	id := session.ID
	if err := a.print(session, func() {}); err != nil {
		return err
	}
	if session.ExitCode == nil {
		return fmt.Errorf("session %s %s: %s", id, session.State, cmp.Or(session.Error, "it was stopped before it started"))
	}
	if session.Error != "" {
		a.note(fmt.Sprintf("session %s: %s", id, session.Error))
	}
	return exitCode(*session.ExitCode)
}
