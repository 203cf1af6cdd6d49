package cli

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/broker"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/machines"
)

func (a *app) machineSignpost() *cobra.Command {
	return &cobra.Command{
		Use: "signpost", Short: "Print the token that points brokers at this cluster", Args: takes(),
		Long:    "Print the token that points brokers at this cluster after a restore. It holds no\nsecret, serves every machine that the cluster knows, and does not expire.",
		Example: `  regent broker repoint --data-dir ~/.regent "$(regent machine signpost)"`,
		RunE: a.call(func(ctx context.Context, c *client.Client, _ []string) error {
			signpost, err := client.Get[machines.Signpost](ctx, c, client.Path("signpost"))
			if err != nil {
				return err
			}
			a.note("on each machine, with its broker stopped (sessions go on), run: regent broker repoint --data-dir DIR TOKEN")
			return a.print(signpost, func() { a.say("%s", signpost.Token) })
		}),
	}
}

// onBroker makes fn the action of a command that works on a stopped broker's folder.
func (a *app) onBroker(cmd *cobra.Command, fn func(context.Context, *broker.Broker, []string) error) *cobra.Command {
	var dir string
	dataDirFlag(cmd, &dir, "the broker's folder")
	cmd.RunE = a.do(func(ctx context.Context, args []string) error {
		if _, err := os.Stat(dir); err != nil {
			return err
		}
		b, err := broker.Open(dir, slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		defer b.Close()
		return fn(ctx, b, args)
	})
	return cmd
}

func (a *app) brokerFingerprint() *cobra.Command {
	return a.onBroker(&cobra.Command{
		Use: "fingerprint --data-dir DIR", Short: "Print a stopped broker's fingerprints, newest first", Args: takes(),
		Example: "  regent broker fingerprint --data-dir ~/.regent",
	}, func(_ context.Context, b *broker.Broker, _ []string) error {
		ids, err := b.Fingerprints()
		if err != nil {
			return err
		}
		return a.print(api.List[string]{Items: ids}, func() { a.say("%s", strings.Join(ids, "\n")) })
	})
}

func (a *app) brokerRepoint() *cobra.Command {
	return a.onBroker(&cobra.Command{
		Use: "repoint --data-dir DIR TOKEN", Short: "Point a stopped broker at a restored cluster", Args: takes("TOKEN"),
		Long: `Point a stopped broker at new addresses or a new CA. Its sessions go on. TOKEN is from
'regent machine signpost', or for a machine that is newer than the backup, from
'regent machine invite'.`,
		Example: `  regent broker repoint --data-dir ~/.regent "$TOKEN"`,
	}, func(ctx context.Context, b *broker.Broker, args []string) error {
		token, err := identity.ParseToken(args[0], cluster.RoleMachine)
		if err != nil {
			return err
		}
		leader := client.New(client.Config{Mains: token.Mains, TLS: token.TLS()})
		defer leader.Close()
		grant, err := b.Repoint(func(request []byte) (link.Grant, error) {
			return client.Post[link.Grant](ctx, leader, client.Path("repoints"), link.ReturnRequest{Request: request})
		})
		if hasStatus(err, http.StatusNotFound) && token.Secret != "" {
			grant, err = b.Repoint(enrolment(ctx, leader, token))
		}
		if err != nil {
			return err
		}
		return a.print(map[string]any{"name": grant.Name, "mains": token.Mains}, func() {
			a.say("Machine %s now follows %s. Start its broker again, without --enroll.", grant.Name, strings.Join(token.Mains, ", "))
		})
	})
}
