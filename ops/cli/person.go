package cli

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

var completePerson = completeFrom("people", "name")

func (a *app) person() *cobra.Command {
	return noun("person", "Invite people, and say what they may do",
		a.personInvite(),
		&cobra.Command{
			Use: "list", Short: "List people", Args: takes(),
			Example: "  regent person list",
			RunE:    a.call(a.personList),
		},
		&cobra.Command{
			Use: "show NAME", Short: "Show a person", Args: takes("NAME"), ValidArgsFunction: completePerson,
			Example: "  regent person show NAME --json",
			RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
				return a.personCall(ctx, c, http.MethodGet, args[0], nil)
			}),
		},
		a.personSet(),
		&cobra.Command{
			Use: "remove NAME", Short: "Remove a person, and end their logins, tokens, terminals and schedules",
			Args: takes("NAME"), ValidArgsFunction: completePerson,
			Example: "  regent person remove NAME",
			RunE:    a.call(a.personRemove),
		},
		a.personRecover(),
	)
}

// rightsFlags adds the flags for a role and its grants. Those not given stay nil.
func rightsFlags(cmd *cobra.Command, role *api.Name, grants *people.Grants) {
	cmd.Flags().StringVar((*string)(role), "role", "", "owner, operator or viewer")
	_ = cmd.RegisterFlagCompletionFunc("role", oneOf("owner", "operator", "viewer"))
	for flag, list := range map[string]**[]api.Name{"projects": &grants.Projects, "machines": &grants.Machines} {
		cmd.Flags().Func(flag, "all the "+flag+" granted to an operator, as `NAMES` with commas between", func(text string) error {
			if *list == nil {
				*list = &[]api.Name{}
			}
			for name := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
				**list = append(**list, api.Name(name))
			}
			return nil
		})
		_ = cmd.RegisterFlagCompletionFunc(flag, completeFrom(flag, "name"))
	}
}

func (a *app) personInvite() *cobra.Command {
	var in people.Invitee
	cmd := &cobra.Command{
		Use: "invite NAME", Short: "Print a link by which someone joins, as a viewer by default", Args: takes("NAME"),
		Example: "  regent person invite NAME --role operator --projects web --machines laptop,builder",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			in.Name = api.Name(args[0])
			return a.printLink(client.Post[people.Link](ctx, c, client.Path("people"), in))
		}),
	}
	rightsFlags(cmd, &in.Role, &in.Grants)
	return cmd
}

func (a *app) personSet() *cobra.Command {
	var in people.Change
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Change a person's role or grants", Args: takes("NAME"), ValidArgsFunction: completePerson,
		Example: "  regent person set NAME --role owner\n  regent person set NAME --projects web,api --machines ''",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			if in == (people.Change{}) {
				return usagef("give --role, --projects or --machines")
			}
			return a.personCall(ctx, c, http.MethodPatch, args[0], in)
		}),
	}
	rightsFlags(cmd, &in.Role, &in.Grants)
	return cmd
}

func (a *app) personRecover() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "recover [NAME] [--data-dir DIR]", Short: "Print a link by which someone gets back in",
		Args: takes("[NAME]"), ValidArgsFunction: completePerson,
		Long: `Print a link at which a person chooses a new password and authenticator. It also
replaces a lost setup link or invitation.

With --data-dir it needs no token: reading a main's data folder is the proof.
The mains keep running, and NAME is by default the first owner.`,
		Example: "  regent person recover NAME\n  regent person recover --data-dir /var/lib/regent",
		RunE: a.do(func(ctx context.Context, args []string) error {
			name := strings.TrimSpace(optional(args))
			if dir != "" {
				return a.printLink(askAsHost[people.Link](ctx, dir, "link", name))
			} else if name == "" {
				return usagef("NAME is missing")
			}
			c, err := client.FromEnv()
			if err != nil {
				return err
			}
			return a.printLink(client.Post[people.Link](ctx, c, client.Path("people", name, "link"), nil))
		}),
	}
	cmd.Flags().StringVar(&dir, "data-dir", "", "a main's data folder")
	_ = cmd.MarkFlagDirname("data-dir")
	return cmd
}

func (a *app) printLink(link people.Link, err error) error {
	if err != nil {
		return err
	}
	return a.print(link, func() {
		a.note(fmt.Sprintf("whoever opens this link first becomes %s; it ends on %s", link.Person, when(&link.ExpiresAt)))
		a.say("%s", link.URL)
	})
}

func (a *app) personList(ctx context.Context, c *client.Client, _ []string) error {
	list, err := client.List[people.Person](ctx, c, client.Path("people"), nil, 0)
	if err != nil {
		return err
	}
	return a.print(list, func() { a.personTable(list.Items...) })
}

func (a *app) personCall(ctx context.Context, c *client.Client, method, name string, in any) error {
	person, err := client.Send[people.Person](ctx, c, method, client.Path("people", name), in)
	if err != nil {
		return err
	}
	return a.print(person, func() { a.personTable(person) })
}

func (a *app) personRemove(ctx context.Context, c *client.Client, args []string) error {
	person, err := client.Send[people.Person](ctx, c, http.MethodDelete, client.Path("people", args[0]), nil)
	if err != nil {
		return err
	}
	return a.print(person, func() { a.say("Removed %s.", person.Name) })
}

func (a *app) personTable(items ...people.Person) {
	table(a, "PERSON,ROLE,STATE,PROJECTS,MACHINES", items, func(p people.Person) []string {
		granted := func(names []api.Name) string {
			return choose(p.Role == api.Owner, "all", strings.Trim(fmt.Sprint(names), "[]"))
		}
		state := choose(p.Invited, "invited", choose(p.SignsIn, "joined", "no password yet"))
		return []string{string(p.Name), string(p.Role), state, granted(p.Projects), granted(p.Machines)}
	})
}
