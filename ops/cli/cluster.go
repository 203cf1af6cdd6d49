package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/mains"
	"github.com/regent/regent/services/timeline"
)

var completeMain = complete(func(ctx context.Context, c *client.Client, _ string) (names []string) {
	status, _ := c.Status(ctx)
	for _, m := range status.Mains {
		names = append(names, m.Name)
	}
	return names
})

func (a *app) cluster() *cobra.Command {
	return noun("cluster", "See and change the mains",
		&cobra.Command{
			Use: "status", Short: "Show who leads, and what is wrong", Args: takes(),
			Long:    "Show who leads, whether each main may safely stop, and what is wrong.\nIt works without a leader and without the database.",
			Example: "  regent cluster status",
			RunE:    a.call(a.clusterStatus),
		},
		a.clusterHistory(),
		&cobra.Command{
			Use: "invite [NAME]", Short: "Make a single-use token for a new main", Args: takes("[NAME]"),
			Example: `  regent main --data-dir /var/lib/regent --listen 10.0.0.2:7400 \
    --database-url "$URL" --join "$(regent cluster invite)"`,
			RunE: a.call(a.invite("cluster", "regent main --data-dir DIR --listen HOST:PORT --database-url URL --join TOKEN")),
		},
		&cobra.Command{
			Use: "handover [MAIN]", Short: "Pass leadership to another main", Args: takes("[MAIN]"), ValidArgsFunction: completeMain,
			Example: "  regent cluster handover\n  regent cluster handover b",
			RunE:    a.call(a.clusterHandover),
		},
		&cobra.Command{
			Use: "remove MAIN", Short: "Remove a main for good", Args: takes("MAIN"), ValidArgsFunction: completeMain,
			Long:    "Remove a main for good: peers and brokers refuse its key from then on.\nIt lists the secrets that the main knew.",
			Example: "  regent cluster remove c",
			RunE:    a.call(a.clusterRemove),
		},
		a.clusterAcceptLoss(),
		a.clusterRecover(),
	)
}

func (a *app) clusterStatus(ctx context.Context, c *client.Client, _ []string) error {
	status, err := c.Status(ctx)
	if err != nil {
		return err
	}
	c.KeepLogin(status.URLs()...)
	return a.print(status, func() {
		a.say("Leader: %s (generation %d, epoch %d), as main %s sees it\n", cmp.Or(status.Leader, "none"), status.Generation, status.Epoch, status.SeenBy)
		table(a, "MAIN,ROLE,URL,HEALTH,SAFE TO STOP,TO LEADER,TO DATABASE,VERSION", status.Mains, func(m cluster.MainStatus) []string {
			return []string{m.Name, m.Role, m.URL, choose(m.Healthy, "ok", "unwell"), choose(m.SafeToStop, "yes", "no"), milliseconds(m.To(status.Leader)), milliseconds(m.Database), m.Version}
		})
		a.sayDatabase(status.Database)
		if len(status.Problems) > 0 {
			a.say("\nProblems:")
		}
		for _, problem := range status.Problems {
			a.say("  - %s", problem)
		}
	})
}

func (a *app) sayDatabase(d cluster.Database) {
	line := "\nDatabase: " + d.State
	if d.Host != "" {
		line += " at " + d.Host
	}
	if d.Standbys > 0 {
		line += fmt.Sprintf(", replicated %s to %d", choose(d.Synchronous, "synchronously", "asynchronously"), d.Standbys) + choose(d.Standbys == 1, " standby", " standbys")
	}
	a.say("%s", line)
	for _, warning := range d.Warnings {
		a.say("  - %s", warning)
	}
}

func (a *app) clusterHistory() *cobra.Command {
	cmd := &cobra.Command{
		Use: "history", Short: "List changes of leader, with the cause and length of each outage", Args: takes(),
		Example: "  regent cluster history",
	}
	limit := cmd.Flags().Int("limit", 50, "show at most this many; 0 shows all")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, _ []string) error {
		list, err := client.List[timeline.Change](ctx, c, client.Path("cluster", "history"), nil, *limit)
		if err != nil {
			return err
		}
		return a.print(list, func() {
			table(a, "WHEN,EPOCH,LEADER,OUTAGE,CAUSE", list.Items, func(c timeline.Change) []string {
				return []string{when(&c.At), fmt.Sprint(c.Epoch), c.Leader, milliseconds(c.OutageMS), c.Explanation}
			})
		})
	})
	return cmd
}

// invite prints the token alone, so that a script can capture it.
func (a *app) invite(to, usage string) func(context.Context, *client.Client, []string) error {
	return func(ctx context.Context, c *client.Client, args []string) error {
		invitation, err := client.Post[identity.Invitation](ctx, c, client.Path(to, "invitations"), identity.Invitee{Name: api.Name(optional(args))})
		if err != nil {
			return err
		}
		return a.print(invitation, func() {
			a.say("%s", invitation.Token)
			a.note(cmp.Or(invitation.Warning, "use it once, before "+when(&invitation.ExpiresAt)+":\n  "+usage))
		})
	}
}

func (a *app) clusterHandover(ctx context.Context, c *client.Client, args []string) error {
	done, err := client.Post[mains.HandedOver](ctx, c, client.Path("cluster", "handover"), mains.Handover{To: api.Name(optional(args))})
	if err != nil {
		return err
	}
	return a.print(done, func() { a.say("Main %s leads.", done.To) })
}

func (a *app) clusterRemove(ctx context.Context, c *client.Client, args []string) error {
	removal, err := client.Send[mains.Removal](ctx, c, http.MethodDelete, client.Path("cluster", "mains", args[0]), nil)
	if err != nil {
		return err
	}
	return a.print(removal, func() {
		a.say("Main %s is removed. Unless you trust what becomes of its disk, rotate what it knew:", removal.Main.Name)
		a.sayExposures(removal.Rotate)
	})
}

func (a *app) sayExposures(exposures []mains.Exposure) {
	for _, exposure := range exposures {
		a.say("  - %s: %s", exposure.Secret, exposure.Advice)
	}
}
