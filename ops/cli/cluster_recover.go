package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/mains"
)

func (a *app) clusterRecover() *cobra.Command {
	cmd := &cobra.Command{
		Use: "recover --data-dir DIR --database-url URL", Short: "Rebuild the cluster from one main, when its quorum is lost for good", Args: takes(),
		Long: `Make a stopped main the only one, in a new generation. That fences all others out,
at the database and at the brokers, also if they come back. It shows its plan and
asks first. REGENT_DATABASE_URL stands in for --database-url.`,
		Example: `  regent cluster recover --data-dir /var/lib/regent --database-url "$URL"`,
	}
	var dir string
	dataDirFlag(cmd, &dir, "the surviving main's folder")
	url := cmd.Flags().String("database-url", "", "the cluster's PostgreSQL")
	yes := cmd.Flags().Bool("yes", false, "do not ask")
	above := cmd.Flags().Uint32("above", 0, "start above generation `N` too, if a broker has seen one that the database has not")
	cmd.RunE = a.do(func(ctx context.Context, _ []string) error {
		if *url = strings.TrimSpace(*url); *url == "" {
			return usagef("--database-url is missing")
		}
		db, err := authority.Open(*url)
		if err != nil {
			return err
		}
		defer db.Close()
		done, err := mains.Recover(ctx, dir, db, uint64(*above), func(plan mains.Recovery) error {
			return a.consent(ctx, plan, *yes, "Recover?", "nothing was changed")
		})
		if err != nil {
			return err
		}
		return a.print(done, func() {
			a.say("Recovered as generation %d. Start main %s as before, then add mains with `regent cluster invite`.", done.Generation, done.Survivor.Name)
			a.say("Unless you trust what becomes of the other mains' disks, rotate what they knew:")
			a.sayExposures(done.Rotate)
		})
	})
	return cmd
}
