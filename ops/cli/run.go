package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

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
		if session.Agent != "" && !a.json && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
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

// launchFlags gives cmd the flags that describe a session, and returns the
// function that starts one so described.
func (a *app) launchFlags(cmd *cobra.Command) func(context.Context, *client.Client, []string) (sessions.Session, error) {
	describe := sessionFlags(cmd)
	return func(ctx context.Context, c *client.Client, args []string) (sessions.Session, error) {
		in, err := describe(args)
		if err != nil {
			return sessions.Session{}, err
		}
		return client.Post[sessions.Session](ctx, c, client.Path("sessions"), in)
	}
}

// sessionFlags is launchFlags for a session that is only to be described.
func sessionFlags(cmd *cobra.Command) func(command []string) (sessions.New, error) {
	var in sessions.New
	var env []string
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the program is the program's
	flags.StringVarP((*string)(&in.Machine), "machine", "m", "", "where to run; needed if there are several")
	flags.StringVarP((*string)(&in.Project), "project", "p", "", "the project that it belongs to")
	flags.StringVar(&in.Dir, "dir", "", "its folder on the machine, absolute or from the home folder")
	flags.StringArrayVarP(&env, "env", "e", nil, "set `NAME=VALUE`, or pass on NAME from here")
	superviseFlags(cmd, &in)
	asAgent := agentFlags(cmd, &in)
	_ = cmd.RegisterFlagCompletionFunc("machine", completeMachine)
	_ = cmd.RegisterFlagCompletionFunc("project", completeProject)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--") }); in.Agent != "" && i > 0 && cmd.ArgsLenAtDash() < 0 {
			return fmt.Errorf("%s would become part of the prompt; put flags first, and quotes around the prompt", args[i])
		} else if in.Agent == "" && len(args) == 0 {
			return errors.New("COMMAND is missing")
		}
		return nil
	}
	return func(args []string) (sessions.New, error) {
		in.Command, in.Env = args, map[string]string{}
		asAgent()
		texts := slices.Concat(args, in.AgentArgs, []string{in.Dir})
		for _, pair := range env {
			name, value, given := strings.Cut(pair, "=")
			if !given {
				if value, given = os.LookupEnv(name); !given {
					return in, usagef("--env %s: it is not set here; write %[1]s=VALUE", name)
				}
			}
			in.Env[name], texts = value, append(texts, value)
		}
		if !utf8.ValidString(strings.Join(texts, " ")) { // JSON would alter it
			return in, usagef("the command, its folder and its environment must be UTF-8")
		}
		return in, nil
	}
}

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
