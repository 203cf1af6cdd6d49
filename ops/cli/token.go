package cli

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

func (a *app) token() *cobra.Command {
	return noun("token", "Manage API tokens", a.tokenCreate(), a.credentialList(people.KindToken), a.credentialRevoke(people.KindToken), a.tokenReset())
}

func scopeFlag(cmd *cobra.Command, scope *api.Name, usual api.Scope) {
	cmd.Flags().StringVar((*string)(scope), "scope", string(usual), "read (changes nothing), run (sessions and schedules) or full")
	_ = cmd.RegisterFlagCompletionFunc("scope", oneOf("read", "run", "full"))
}

func (a *app) tokenCreate() *cobra.Command {
	var in people.NewToken
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Make a token, which is shown only this once", Args: takes("NAME"),
		Long:    "Make a token that acts as you, and print it. It ends no later than the token\nthat makes it; 'regent login --days' pairs one that lasts longer.",
		Example: "  regent token create monitoring\n  regent token create ci --scope run --days 7",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			in.Name = api.Name(args[0])
			made, err := client.Post[people.Issued](ctx, c, client.Path("tokens"), in)
			if err != nil {
				return err
			}
			return a.print(made, func() {
				a.note("this token has the scope " + string(made.Scope) + ", and ends on " + when(&made.ExpiresAt))
				a.say("%s", made.Token)
			})
		}),
	}
	scopeFlag(cmd, &in.Scope, api.ScopeRead)
	cmd.Flags().IntVar(&in.Days, "days", 90, "how long it lasts, at most 366")
	return cmd
}

func (a *app) credentialList(kind people.Kind) *cobra.Command {
	var everyone bool
	cmd := &cobra.Command{
		Use: "list", Short: "List your " + string(kind) + "s", Args: takes(),
		Example: "  regent " + string(kind) + " list --everyone",
		RunE: a.call(func(ctx context.Context, c *client.Client, _ []string) error {
			list, err := client.List[people.Credential](ctx, c, client.Path(string(kind)+"s"), url.Values{"everyone": {strconv.FormatBool(everyone)}}, 0)
			if err != nil {
				return err
			}
			return a.print(list, func() {
				table(a, "ID,PERSON,NAME,SCOPE,MADE FROM,CREATED,ENDS", list.Items, func(t people.Credential) []string {
					return []string{t.ID, string(t.Person), t.Name + choose(t.Current, " (this one)", ""), string(t.Scope), t.Address, when(&t.CreatedAt), when(&t.ExpiresAt)}
				})
			})
		}),
	}
	cmd.Flags().BoolVar(&everyone, "everyone", false, "list everyone's, as an owner may")
	return cmd
}

func (a *app) credentialRevoke(kind people.Kind) *cobra.Command {
	return &cobra.Command{
		Use: "revoke ID", Short: "End a " + string(kind) + " at once" + choose(kind == people.KindToken, "; your own also by name", ""),
		Args: takes("ID"), ValidArgsFunction: completeFrom(string(kind)+"s", "id"),
		Example: "  regent " + string(kind) + " revoke k7qj2m4xw5dz3rfa",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			gone, err := client.Send[people.Credential](ctx, c, http.MethodDelete, client.Path(string(kind)+"s", args[0]), nil)
			if err != nil {
				return err
			}
			return a.print(gone, func() { a.say("Revoked %s's %s %q.", gone.Person, kind, gone.Name) })
		}),
	}
}

func (a *app) tokenReset() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "reset [PERSON] --data-dir DIR", Short: "Get a full token on a main's own host", Args: takes("[PERSON]"),
		Long: `Replace the token named "host" of a person, by default the first owner, and print
the new one. It needs no token: reading a main's data folder is the proof. The
mains keep running.`,
		Example: "  export REGENT_TOKEN=$(regent token reset --data-dir /var/lib/regent)",
		RunE: a.do(func(ctx context.Context, args []string) error {
			a.awaitFounding(ctx, dir)
			made, err := askAsHost[people.Issued](ctx, dir, "token", optional(args))
			if err != nil {
				return err
			}
			return a.print(made, func() { a.say("%s", made.Token) })
		}),
	}
	readDirFlag(cmd, &dir, "a main's data folder")
	return cmd
}

// askAsHost asks for something in a person's name, with the key in a main's folder.
func askAsHost[T any](ctx context.Context, dir, what, person string) (none T, _ error) {
	config, mains, err := cluster.HostAccess(dir)
	if err != nil {
		return none, err
	}
	return client.Post[T](ctx, client.New(client.Config{Mains: mains, TLS: config}), client.Path("host", what), people.HostRequest{Person: api.Name(person)})
}
