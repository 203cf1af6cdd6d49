package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/sessions"
)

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

// superviseFlags gives cmd the flags that say where a session is placed and
// how it is kept.
func superviseFlags(cmd *cobra.Command, in *sessions.New) {
	flags := cmd.Flags()
	flags.Func("label", "run on the least busy machine with this `KEY=VALUE`; may be repeated", func(pair string) error {
		labels, err := parseLabels([]string{in.Labels.String(), pair})
		in.Labels = labels
		return err
	})
	flags.StringVar((*string)(&in.Restart), "restart", "", "when to start it again: never (the default), on-failure or always")
	flags.IntVar(&in.MaxRestarts, "max-restarts", 0, "give up after this many restarts (default: no limit)")
	secondsFlag(cmd, "time-limit", "stop it this `DURATION` after its first start, such as 90m", func(n int) { in.TimeLimitSeconds = n })
	secondsFlag(cmd, "grace", "the `DURATION` between SIGTERM and SIGKILL when it is stopped (default 10s)", func(n int) { in.GraceSeconds = &n })
	_ = cmd.RegisterFlagCompletionFunc("restart", oneOf(string(sessions.Never), string(sessions.OnFailure), string(sessions.Always)))
}

func secondsFlag(cmd *cobra.Command, name, usage string, set func(int)) {
	cmd.Flags().Func(name, usage, func(text string) error {
		d, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(text)))
		if err != nil || d < 0 || d%time.Second != 0 {
			return errors.New("write whole seconds with a unit, such as 30s, 5m or 1h30m")
		}
		set(int(d / time.Second))
		return nil
	})
}
