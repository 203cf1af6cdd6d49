package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/vault"
)

var completeSecret = completeFrom("secrets", "name")

func completeGrant(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeSecret(cmd, args, typed)
	}
	return completeProject(cmd, args, typed)
}

func (a *app) secret() *cobra.Command {
	return noun("secret", "Keep values for sessions' environments",
		a.secretSet(),
		a.secretImport(),
		a.secretList(),
		&cobra.Command{
			Use: "show NAME", Short: "Show a secret, without its value", Args: takes("NAME"), ValidArgsFunction: completeSecret,
			Example: "  regent secret show API_KEY --json",
			RunE:    a.call(a.secretCall(http.MethodGet)),
		},
		&cobra.Command{
			Use: "grant NAME PROJECT", Short: "Give a secret to a project's sessions", Args: takes("NAME", "PROJECT"), ValidArgsFunction: completeGrant,
			Example: "  regent secret grant API_KEY web",
			RunE:    a.call(a.secretCall(http.MethodPut)),
		},
		&cobra.Command{
			Use: "revoke NAME PROJECT", Short: "Keep a secret from a project's later sessions", Args: takes("NAME", "PROJECT"), ValidArgsFunction: completeGrant,
			Example: "  regent secret revoke API_KEY web",
			RunE:    a.call(a.secretCall(http.MethodDelete)),
		},
		&cobra.Command{
			Use: "delete NAME", Short: "Delete a secret and its grants", Args: takes("NAME"), ValidArgsFunction: completeSecret,
			Example: "  regent secret delete API_KEY",
			RunE:    a.call(a.secretDelete),
		},
		&cobra.Command{
			Use: "rotate-key", Short: "Replace the master key", Args: takes(),
			Long:    "Replace the master key, and wait until all that it sealed is under the new one.\nThe cluster serves meanwhile, and finishes the work also if this command is ended.",
			Example: "  regent secret rotate-key",
			RunE:    a.call(a.secretRotateKey),
		},
	)
}

func (a *app) secretList() *cobra.Command {
	var project string
	cmd := &cobra.Command{
		Use: "list", Short: "List secrets, without their values", Args: takes(),
		Example: "  regent secret list --project web",
		RunE: a.call(func(ctx context.Context, c *client.Client, _ []string) error {
			list, err := client.List[vault.Secret](ctx, c, client.Path("secrets"), url.Values{"project": {project}}, 0)
			if err != nil {
				return err
			}
			return a.print(list, func() { a.secretTable(list.Items...) })
		}),
	}
	cmd.Flags().StringVar(&project, "project", "", "only those granted to this project")
	_ = cmd.RegisterFlagCompletionFunc("project", completeProject)
	return cmd
}

// secretCall sends method to a secret or to its grant, and shows the secret.
func (a *app) secretCall(method string) func(context.Context, *client.Client, []string) error {
	return func(ctx context.Context, c *client.Client, args []string) error {
		path := client.Path("secrets", args[0])
		if len(args) > 1 {
			path = client.Path("secrets", args[0], "projects", args[1])
		}
		secret, err := client.Send[vault.Secret](ctx, c, method, path, nil)
		if err != nil {
			return err
		}
		return a.print(secret, func() { a.secretTable(secret) })
	}
}

func (a *app) secretDelete(ctx context.Context, c *client.Client, args []string) error {
	secret, err := client.Send[vault.Secret](ctx, c, http.MethodDelete, client.Path("secrets", args[0]), nil)
	if err != nil {
		return err
	}
	return a.print(secret, func() { a.say("Deleted secret %s. Sessions that are running keep it.", secret.Name) })
}

func (a *app) secretRotateKey(ctx context.Context, c *client.Client, _ []string) error {
	r, err := client.Post[vault.Rotation](ctx, c, client.Path("key-rotations"), nil)
	tell := a.everySoOften()
	for pause := 5 * time.Millisecond; err == nil && r.FinishedAt == nil; pause = min(2*pause, 200*time.Millisecond) {
		if r.Problem != "" {
			return fmt.Errorf("the rotation is held up, and the leader keeps trying: %s", r.Problem)
		}
		tell(fmt.Sprintf("%d values re-sealed so far", r.Resealed))
		time.Sleep(pause)
		r, err = client.Get[vault.Rotation](ctx, c, client.Path("key-rotations", strconv.FormatInt(r.ID, 10)))
	}
	if err != nil {
		return err
	}
	return a.print(r, func() { a.say("Master key %s is in use. Values re-sealed: %d.", r.Key, r.Resealed) })
}

func (a *app) secretTable(items ...vault.Secret) {
	table(a, "SECRET,VARIABLE,PROJECTS,VERSION,UPDATED", items, func(s vault.Secret) []string {
		return []string{s.Name, s.Variable, joinNames(s.Projects), strconv.Itoa(s.Version), when(&s.UpdatedAt)}
	})
}

func joinNames(names []api.Name) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, ",")
}
