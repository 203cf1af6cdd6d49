package cli

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
)

var completeItem = completeFrom("inbox", "id")

func (a *app) inbox() *cobra.Command {
	cmd := a.inboxList("inbox", "See and answer alerts and approvals")
	cmd.AddCommand(
		a.inboxList("list", "List what needs an answer, newest first"),
		a.inboxAnswer("allow", inbox.Allow, "Grant an approval"),
		a.inboxAnswer("deny", inbox.Deny, "Refuse an approval"),
		a.inboxAnswer("ack", inbox.Acknowledge, "Acknowledge an alert, which hides it while its cause lasts"),
		&cobra.Command{
			Use: "show ID", Short: "Show an item, with all that is to be judged", Args: takes("ID"), ValidArgsFunction: completeItem,
			Example: "  regent inbox show k3v6qzt2m7xw4hbd",
			RunE:    a.call(a.inboxShow),
		},
		&cobra.Command{
			Use: "snooze ID [DURATION]", Short: "Hide an alert for a time, an hour by default; 0 brings it back", Args: takes("ID", "[DURATION]"), ValidArgsFunction: completeItem,
			Example: "  regent inbox snooze k3v6qzt2m7xw4hbd 8h",
			RunE:    a.call(a.inboxSnooze),
		},
	)
	return cmd
}

func (a *app) inboxList(name, short string) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: takes(), Example: "  regent inbox\n  regent inbox list --all --json"}
	all := cmd.Flags().Bool("all", false, "include what was snoozed, was answered or has cleared")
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
				return []string{item.ID, string(item.Kind), itemState(item), when(&item.RaisedAt), item.Message}
			})
		})
	})
	return cmd
}

func (a *app) inboxAnswer(verb string, decision inbox.Decision, short string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: short, Args: takes("ID"), ValidArgsFunction: completeItem,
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

func itemState(item inbox.Item) string {
	switch item.State {
	case "open":
		return choose(item.Approval, choose(item.MayAnswer, "allow or deny", "waiting"), "alert")
	case "snoozed":
		return "snoozed until " + when(item.SnoozedUntil)
	}
	return cmp.Or(string(item.Decision), item.State)
}

func (a *app) inboxShow(ctx context.Context, c *client.Client, args []string) error {
	item, err := client.Get[inbox.Item](ctx, c, client.Path("inbox", args[0]))
	if err != nil {
		return err
	}
	return a.print(item, func() {
		a.rows([]string{"Kind:", string(item.Kind)}, []string{"State:", itemState(item)}, []string{"Raised:", when(&item.RaisedAt)},
			[]string{"Answered by:", item.AnsweredBy}, []string{"Cleared:", when(item.ClearedAt)})
		a.say("\n%s", strings.TrimSpace(item.Message+"\n\n"+item.Detail))
	})
}

func (a *app) inboxSnooze(ctx context.Context, c *client.Client, args []string) error {
	length, err := time.ParseDuration(cmp.Or(string(api.NewName(optional(args[1:]))), "1h"))
	if err != nil || length < 0 || length > 720*time.Hour {
		return usagef("DURATION must be like 30m or 8h, and at most 720h")
	}
	item, err := client.Post[inbox.Item](ctx, c, client.Path("inbox", args[0], "snooze"), inbox.Snooze{Seconds: int(math.Ceil(length.Seconds()))})
	if err != nil {
		return err
	}
	return a.print(item, func() { a.say("%s for %s: %s.", item.Kind, item.Subject, itemState(item)) })
}
