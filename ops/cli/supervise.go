package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/services/sessions"
)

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

func oneOf(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}
