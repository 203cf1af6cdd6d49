package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
	"github.com/regent/regent/services/people/signin"
)

const askEvery = 500 * time.Millisecond

func (a *app) login() *cobra.Command {
	var in signin.NewPairing
	var caFile string
	cmd := &cobra.Command{
		Use: "login [URL]", Short: "Sign this CLI in, by a code that you approve in a browser", Args: takes("[URL]"),
		Long: `Show a code, wait until it is approved in a browser on any computer, and save the
token for later commands. URL is the dashboard's, or the mains' with commas
between; by default REGENT_URL, or the one from last time.

The verbs list and revoke browsers' logins. A CLI's is in 'regent token list'.`,
		Example: "  regent login https://regent.example.com\n  regent login 10.0.0.1:7400 --ca-file ca.pem --scope run",
		RunE: a.do(func(ctx context.Context, args []string) error {
			login, err := client.Resolve(cmp.Or(optional(args), os.Getenv("REGENT_URL")), cmp.Or(caFile, os.Getenv("REGENT_CA_FILE")))
			if err != nil {
				return err
			}
			return a.pair(ctx, login, in)
		}),
	}
	cmd.Flags().StringVar(&caFile, "ca-file", "", "a copy of ca.pem from a main's data folder (default: REGENT_CA_FILE)")
	cmd.Flags().StringVar((*string)(&in.Name), "name", "", "what to call this CLI (default: the host's name)")
	cmd.Flags().IntVar(&in.Days, "days", 14, "how long it stays signed in, at most 366")
	scopeFlag(cmd, &in.Scope, api.ScopeFull)
	cmd.AddCommand(a.credentialList(people.KindLogin), a.credentialRevoke(people.KindLogin))
	return cmd
}

func (a *app) pair(ctx context.Context, login client.Login, in signin.NewPairing) error {
	if in.Name == "" {
		host, _ := os.Hostname()
		if in.Name = api.NewName(strings.Split(host, ".")[0]); api.Validate(signin.NewPairing{Name: in.Name}) != nil {
			in.Name = "cli"
		}
	}
	c := login.Client()
	pairing, err := client.Post[signin.Pairing](ctx, c, client.Path("pairings"), in)
	if err != nil {
		return err
	}
	a.note(fmt.Sprintf("open this, and approve it if it shows the code %s:\n\n  %s\n", pairing.Code, pairing.URL))
	made, err := awaitApproval(ctx, c, pairing)
	if err != nil {
		return err
	}
	login.Token = made.Token
	// With the cluster's own CA it can reach every main, and so outlive this one.
	if status, err := login.Client().Status(ctx); err == nil && login.CA != "" {
		for _, m := range status.Mains {
			if !slices.Contains(login.Mains, m.URL) {
				login.Mains = append(login.Mains, m.URL)
			}
		}
	}
	if err := login.Save(); err != nil {
		return err
	}
	if os.Getenv("REGENT_TOKEN") != "" {
		a.note("REGENT_TOKEN is set, and is used in place of this login until you unset it")
	}
	return a.print(made.Credential, func() { a.say("Signed in as %s, until %s.", made.Person, when(&made.ExpiresAt)) })
}

func awaitApproval(ctx context.Context, c *client.Client, pairing signin.Pairing) (people.Issued, error) {
	for {
		state, err := client.Get[signin.PairingState](ctx, c, client.Path("pairing-states", pairing.ID))
		if err != nil {
			return people.Issued{}, err
		} else if state.Approved {
			return client.Post[people.Issued](ctx, c, client.Path("pairings", "claim"), signin.Claim{Secret: pairing.Secret})
		}
		if !cluster.Sleep(ctx, askEvery) {
			return people.Issued{}, errors.New("gave up waiting; nothing was saved")
		}
	}
}

func (a *app) logout() *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "Revoke the saved login, and forget it", Args: takes(),
		Example: "  regent logout",
		RunE: a.do(func(ctx context.Context, _ []string) error {
			login, err := client.SavedLogin()
			if err != nil {
				return err
			}
			gone, err := client.Post[people.Credential](ctx, login.Client(), client.Path("sign-out"), people.SignOut{Token: login.Token})
			if err != nil && !hasStatus(err, http.StatusUnauthorized) {
				return fmt.Errorf("the login is still valid, and still saved: %w", err)
			}
			if err := client.ForgetLogin(); err != nil {
				return err
			}
			return a.print(gone, func() { a.say("Signed out.") })
		}),
	}
}

func (a *app) whoami() *cobra.Command {
	return &cobra.Command{
		Use: "whoami", Short: "Show who you are, and what is granted to you", Args: takes(),
		Example: "  regent whoami",
		RunE: a.call(func(ctx context.Context, c *client.Client, _ []string) error {
			me, err := client.Get[people.Me](ctx, c, client.Path("me"))
			if err != nil {
				return err
			}
			return a.print(me, func() {
				a.personTable(me.Person)
				if me.Scope != api.ScopeFull {
					a.note("this token has only the scope " + string(me.Scope))
				}
			})
		}),
	}
}
