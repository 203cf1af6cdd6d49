package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/doctor"
)

func (a *app) doctor() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check this host and the cluster, and say how to mend each finding", Args: takes(),
		Long:    "Check this host and the cluster, and say how to mend each finding. It changes nothing.\nIt exits 1 if something does not work, and 0 if there are only warnings.",
		Example: "  regent doctor\n  regent doctor --listen 10.0.0.1:7400 --listen :443",
	}
	listen := cmd.Flags().StringArray("listen", nil, "also check that this host could listen at `HOST:PORT`; may be repeated")
	cmd.RunE = a.do(func(ctx context.Context, _ []string) error {
		var report doctor.Report
		report.Host(ctx, *listen)
		if _, err := client.SavedLogin(); errors.Is(err, client.ErrNoLogin) && strings.TrimSpace(os.Getenv("REGENT_URL")) == "" {
			report.NoCluster()
		} else if c, err := client.FromEnv(); err != nil {
			return err
		} else {
			report.Cluster(ctx, c)
		}
		err := a.print(report, func() {
			for _, f := range report.Findings {
				a.say("%-8s %-14s %s", f.Level, f.Check, strings.Join(strings.Fields(f.Detail), " "))
				if f.Fix != "" {
					a.say("%23s Fix: %s", "", f.Fix)
				}
			}
		})
		if err == nil && report.Failed() {
			return exitCode(1)
		}
		return err
	})
	return cmd
}
