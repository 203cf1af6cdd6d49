package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/loss"
)

func (a *app) clusterAcceptLoss() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "accept-loss --data-dir DIR", Short: "Go on with a database that has lost commits", Args: takes(),
		Long: "Show what a database that is behind has lost, ask for confirmation, and go on with\n" +
			"it. Run this on a main's host, while the mains run: no token will do, since the\ndatabase may have lost its revocation.",
		Example: "  regent cluster accept-loss --data-dir /var/lib/regent --dry-run\n  regent cluster accept-loss --data-dir /var/lib/regent",
	}
	readDirFlag(cmd, &dir, "a running main's folder")
	yes := cmd.Flags().Bool("yes", false, "do not ask")
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the plan")
	cmd.MarkFlagsMutuallyExclusive("yes", "dry-run")
	cmd.RunE = a.do(func(ctx context.Context, _ []string) error {
		config, mains, err := cluster.HostAccess(dir)
		if err != nil {
			return err
		}
		host, path := client.New(client.Config{Mains: mains, TLS: config}), client.Path("host", "loss")
		plan, err := client.Get[loss.Plan](ctx, host, path)
		if err != nil {
			return err
		} else if *dryRun {
			return a.print(plan, func() { a.say("%s\nNothing was changed.", plan) })
		}
		if err := a.consent(ctx, plan, *yes, "Accept the loss?", "not accepted"); err != nil {
			return err
		}
		if _, err := client.Post[loss.Accepted](ctx, host, path, plan.Loss); err != nil {
			return err
		}
		return a.print(plan, func() { a.say("The loss is accepted, and changes go on. `regent inbox` has what needs you.") })
	})
	return cmd
}
