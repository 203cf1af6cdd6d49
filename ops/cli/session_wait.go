package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
)

func (a *app) sessionWait() *cobra.Command {
	var text string
	var after int64
	var timeout time.Duration
	cmd := &cobra.Command{
		Use: "wait SESSION", Short: "Wait for a session to end, or to print a text", Args: takes("SESSION"), ValidArgsFunction: completeSession,
		Long: `Wait for a session to end, and exit with its code.

With --text, wait until that is in its output, old or new, whatever its colours.
Then print the offset that follows it, to give as --after to the next wait.`,
		Example: `  regent session wait k3x7q2mfw5a4zt6b --timeout 10m
  regent session wait k3x7q2mfw5a4zt6b --text 'listening on' --timeout 30s`,
	}
	cmd.Flags().StringVar(&text, "text", "", "what it must print")
	cmd.Flags().Int64Var(&after, "after", 0, "look for the text only from this `OFFSET` on")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "fail after this long, such as 30s or 10m")
	wait := func(ctx context.Context, c *client.Client, id string) error {
		if text == "" {
			session, err := c.AwaitEnd(ctx, id, a.note)
			if err != nil {
				return err
			}
			return a.outcome(session)
		}
		offset, err := c.AwaitText(ctx, id, text, after, a.note)
		if err != nil {
			return err
		}
		return a.print(map[string]int64{"offset": offset}, func() { a.say("%d", offset) })
	}
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		switch {
		case strings.Trim(text, "\r") == "" && (cmd.Flags().Changed("text") || after != 0):
			return usagef("--text is missing or empty")
		case timeout < 0 || after < 0:
			return usagef("--timeout and --after cannot be negative")
		case timeout > 0:
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		err := wait(ctx, c, args[0])
		if _, outage := errors.AsType[*client.OutageError](err); outage && ctx.Err() != nil {
			why := choose(errors.Is(ctx.Err(), context.Canceled), "interrupted", "timed out after "+timeout.String())
			return fmt.Errorf("%s; session %s was not seen to %s", why, args[0], choose(text == "", "end", "print the text"))
		}
		return err
	})
	return cmd
}
