package cli

import (
	"context"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox/webhook"
)

var completeWebhook = completeFrom("webhooks", "name")

func (a *app) webhook() *cobra.Command {
	named := func(verb, short string, run func(context.Context, *client.Client, []string) error) *cobra.Command {
		return &cobra.Command{
			Use: verb + " NAME", Short: short, Args: takes("NAME"), ValidArgsFunction: completeWebhook,
			Example: "  regent webhook " + verb + " pager", RunE: a.call(run),
		}
	}
	return noun("webhook", "Send the inbox's items to other programs",
		a.webhookAdd(),
		&cobra.Command{Use: "list", Short: "List webhooks", Args: takes(), Example: "  regent webhook list", RunE: a.call(a.webhookList)},
		named("test", "Send a test message", a.webhookTest),
		named("deliveries", "List the latest deliveries", a.webhookDeliveries),
		named("remove", "Remove a webhook, and drop what it has not been sent", a.webhookRemove),
	)
}

func (a *app) webhookAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME URL", Short: "Add a webhook, and print its signing secret", Args: takes("NAME", "URL"),
		Long:    "Add a webhook, and print its signing secret, once.\nIf the URL holds a secret, give - and pipe it in.",
		Example: "  regent webhook add pager https://pager.example.com/regent\n  regent webhook add ops - --kind backup,machine.offline < url.txt",
	}
	kinds := cmd.Flags().StringSlice("kind", nil, "send only these kinds, such as run.failed, or families, such as backup")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		in := webhook.New{Name: api.Name(args[0]), URL: args[1]}
		if in.URL == "-" {
			piped, err := io.ReadAll(io.LimitReader(os.Stdin, 1<<16))
			if err != nil {
				return err
			}
			in.URL = strings.TrimPrefix(string(piped), "\uFEFF")
		}
		for _, kind := range *kinds {
			in.Kinds = append(in.Kinds, api.Name(kind))
		}
		made, err := client.Post[webhook.Created](ctx, c, client.Path("webhooks"), in)
		if err != nil {
			return err
		}
		return a.print(made, func() {
			a.say("%s", made.Secret)
			a.note("give the receiver this secret, which is not shown again; then try `regent webhook test " + string(made.Name) + "`")
		})
	})
	return cmd
}

func (a *app) webhookList(ctx context.Context, c *client.Client, _ []string) error {
	list, err := client.List[webhook.Webhook](ctx, c, client.Path("webhooks"), nil, 0)
	if err != nil {
		return err
	}
	return a.print(list, func() {
		table(a, "WEBHOOK,TO,KINDS,PENDING,LAST DELIVERED,ERROR", list.Items, func(w webhook.Webhook) []string {
			return []string{string(w.Name), w.Origin, choose(len(w.Kinds) == 0, "all", strings.Join(w.Kinds, ",")), strconv.Itoa(w.Pending), when(w.LastDeliveredAt), w.LastError}
		})
	})
}

func (a *app) webhookTest(ctx context.Context, c *client.Client, args []string) error {
	d, err := client.Post[webhook.Delivery](ctx, c, client.Path("webhooks", args[0], "test"), nil)
	if err != nil {
		return err
	}
	return a.print(d, func() { a.say("Queued %s; `regent webhook deliveries %s` shows how it went.", d.ID, args[0]) })
}

func (a *app) webhookDeliveries(ctx context.Context, c *client.Client, args []string) error {
	list, err := client.List[webhook.Delivery](ctx, c, client.Path("webhooks", args[0], "deliveries"), nil, 50)
	if err != nil {
		return err
	}
	return a.print(list, func() {
		table(a, "ID,TYPE,CREATED,STATE,ATTEMPTS,NEXT,ERROR", list.Items, func(d webhook.Delivery) []string {
			return []string{d.ID, d.Type, when(&d.CreatedAt), d.State, strconv.Itoa(d.Attempts), when(d.NextAttempt), d.LastError}
		})
	})
}

func (a *app) webhookRemove(ctx context.Context, c *client.Client, args []string) error {
	gone, err := client.Send[webhook.Webhook](ctx, c, http.MethodDelete, client.Path("webhooks", args[0]), nil)
	if err != nil {
		return err
	}
	return a.print(gone, func() { a.say("Removed webhook %s.", gone.Name) })
}
