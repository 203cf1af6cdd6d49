package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/people"
)

func (a *app) token() *cobra.Command {
	var dir string
	reset := &cobra.Command{
		Use: "reset --data-dir DIR", Short: "Replace the owner's token, from a main's own host", Args: takes(),
		Long:    "Replace the owner's token and print the new one. It needs no token: reading a\nmain's data folder is the proof. The mains keep running.",
		Example: "  export REGENT_TOKEN=$(regent token reset --data-dir /var/lib/regent)",
		RunE: a.do(func(ctx context.Context, _ []string) error {
			config, mains, err := cluster.HostAccess(dir)
			if err != nil {
				return err
			}
			made, err := client.Post[people.Issued](ctx, client.New(client.Config{Mains: mains, TLS: config}), client.Path("host", "token"), nil)
			if err != nil {
				return err
			}
			return a.print(made, func() { a.say("%s", made.Token) })
		}),
	}
	dataDirFlag(reset, &dir, "a main's data folder")
	return noun("token", "Manage the owner's API token", reset)
}
