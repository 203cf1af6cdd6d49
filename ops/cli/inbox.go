package cli

import (
	"cmp"
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/inbox"
)

func (a *app) inbox() *cobra.Command {
	cmd := a.inboxList("inbox", "See and answer alerts and approvals")
	cmd.AddCommand(
		a.inboxList("list", "List what needs an answer, newest first"),
		a.inboxAnswer("allow", inbox.Allow, "Grant an approval"),
		a.inboxAnswer("deny", inbox.Deny, "Refuse an approval"),
		a.inboxAnswer("ack", inbox.Acknowledge, "Acknowledge an alert, which hides it while its cause lasts"),
	)
	return cmd
}

func (a *app) inboxList(name, short string) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: takes(), Example: "  regent inbox\n  regent inbox list --all --json"}
	all := cmd.Flags().Bool("all", false, "include what was answered or has cleared")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, _ []string) error {
		list, err := client.List[inbox.Item](ctx, c, client.Path("inbox"), url.Values{"state": {choose(*all, "all", "open")}}, 0)
		if err != nil {
			return err
		}
		return a.print(list, func() {
			if len(list.Items) == 0 {
				a.say("Nothing needs you.")
				return
			}
			table(a, "ID,KIND,STATE,RAISED,MESSAGE", list.Items, func(item inbox.Item) []string {
				state := cmp.Or(string(item.Decision), item.State)
				if state == "open" {
					state = choose(item.Approval, "allow or deny", "alert")
				}
				return []string{item.ID, string(item.Kind), state, when(&item.RaisedAt), item.Message}
			})
		})
	})
	return cmd
}

func (a *app) inboxAnswer(verb string, decision inbox.Decision, short string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: short, Args: takes("ID"), ValidArgsFunction: completeFrom("inbox", "id"),
		Example: "  regent inbox " + verb + " k3v6qzt2m7xw4hbd",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			item, err := client.Post[inbox.Item](ctx, c, client.Path("inbox", args[0], "answer"), inbox.Answer{Decision: decision})
			if err != nil {
				return err
			}
			return a.print(item, func() { a.say("Answered %s for %s: %s.", item.Kind, item.Subject, item.Decision) })
		}),
	}
}
