package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
)

func (a *app) profile() *cobra.Command {
	cmd := &cobra.Command{
		Use: "profile cpu|heap|allocs|goroutine", Short: "Save a profile of a main, for go tool pprof", Args: takes("KIND"),
		ValidArgs: []string{"cpu", "heap", "allocs", "goroutine"},
		Example:   "  regent profile cpu --seconds 30\n  regent profile heap --main b --out b.pprof",
	}
	name := cmd.Flags().String("main", "", "the `MAIN` to profile (default: the leader)")
	seconds := cmd.Flags().Uint8("seconds", 10, "how long to watch the processor")
	out := cmd.Flags().String("out", "", "the `FILE` to write (default: MAIN-KIND.pprof)")
	_ = cmd.RegisterFlagCompletionFunc("main", completeMain)
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		status, err := c.Status(ctx)
		if err != nil {
			return err
		}
		main, kind := cmp.Or(string(api.NewName(*name)), status.Leader, status.SeenBy), string(api.NewName(args[0]))
		i := slices.IndexFunc(status.Mains, func(m cluster.MainStatus) bool { return m.Name == main })
		if i < 0 {
			return fmt.Errorf("no main is named %q; `regent cluster status` shows them", main)
		}
		ctx, cancel := context.WithTimeout(ctx, time.Duration(*seconds)*time.Second+time.Minute)
		defer cancel()
		profile, err := c.From(ctx, status.Mains[i].URL, fmt.Sprintf("%s?seconds=%d", client.Path("profiles", kind), *seconds))
		if err != nil {
			return fmt.Errorf("main %s: %w", main, err)
		}
		file := cmp.Or(*out, main+"-"+kind+".pprof")
		if err := os.WriteFile(file, profile, 0o600); err != nil {
			return err
		}
		return a.print(map[string]string{"main": main, "file": file}, func() { a.say("Saved. Open it with: go tool pprof %s", file) })
	})
	return cmd
}
