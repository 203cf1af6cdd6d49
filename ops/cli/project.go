package cli

import (
	"context"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
)

var completeProject = completeFrom("projects", "name")

func (a *app) project() *cobra.Command {
	return noun("project", "Group sessions under a name",
		&cobra.Command{
			Use: "create NAME", Short: "Create a project", Args: takes("NAME"),
			Example: "  regent project create web",
			RunE:    a.call(a.projectCreate),
		},
		&cobra.Command{
			Use: "list", Short: "List projects", Args: takes(),
			Example: "  regent project list",
			RunE:    a.call(a.projectList),
		},
		&cobra.Command{
			Use: "show NAME", Short: "Show a project", Args: takes("NAME"), ValidArgsFunction: completeProject,
			Example: "  regent project show web --json",
			RunE:    a.call(a.projectShow),
		},
		a.projectRepo(),
	)
}

func (a *app) projectCreate(ctx context.Context, c *client.Client, args []string) error {
	project, err := client.Post[projects.Project](ctx, c, client.Path("projects"), projects.New{Name: api.Name(args[0])})
	if err != nil {
		return err
	}
	return a.print(project, func() { a.say("Created project %s.", project.Name) })
}

func (a *app) projectList(ctx context.Context, c *client.Client, _ []string) error {
	list, err := client.List[projects.Project](ctx, c, client.Path("projects"), nil, 0)
	if err != nil {
		return err
	}
	return a.print(list, func() { a.projectTable(list.Items...) })
}

func (a *app) projectShow(ctx context.Context, c *client.Client, args []string) error {
	project, err := client.Get[projects.Project](ctx, c, client.Path("projects", args[0]))
	if err != nil {
		return err
	}
	return a.print(project, func() { a.projectTable(project) })
}

func (a *app) projectTable(items ...projects.Project) {
	table(a, "PROJECT,CREATED,REPOSITORIES", items, func(p projects.Project) []string {
		var places []string
		for _, r := range p.Repositories {
			places = append(places, string(r.Machine)+":"+r.Path+choose(r.Base == "", "", " ("+r.Base+")"))
		}
		return []string{string(p.Name), when(&p.CreatedAt), strings.Join(places, ", ")}
	})
}

func (a *app) projectRepo() *cobra.Command {
	var location projects.Location
	change := func(method string) func(*cobra.Command, []string) error {
		return a.call(func(ctx context.Context, c *client.Client, args []string) error {
			var in any
			if method == http.MethodPut {
				location.Path = args[2]
				in = location
			}
			project, err := client.Send[projects.Project](ctx, c, method, client.Path("projects", args[0], "repositories", args[1]), in)
			if err != nil {
				return err
			}
			return a.print(project, func() { a.projectTable(project) })
		})
	}
	complete := func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		switch len(args) {
		case 0:
			return completeProject(cmd, args, typed)
		case 1:
			return completeMachine(cmd, args, typed)
		}
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	set := &cobra.Command{
		Use: "set PROJECT MACHINE PATH", Short: "Name a project's git repository on a machine", Args: takes("PROJECT", "MACHINE", "PATH"), ValidArgsFunction: complete,
		Long:    "The project's sessions then start there, and its agents get worktrees of it.\nPATH is absolute, or from the home folder on that machine.",
		Example: "  regent project repo set web laptop src/web --base main",
		RunE:    change(http.MethodPut),
	}
	set.Flags().StringVar(&location.Base, "base", "", "the `BRANCH` that worktrees start from (default: what is checked out there)")
	return noun("repo", "Say where a project's git repository is", set, &cobra.Command{
		Use: "unset PROJECT MACHINE", Short: "Forget a project's repository on a machine", Args: takes("PROJECT", "MACHINE"), ValidArgsFunction: complete,
		Example: "  regent project repo unset web laptop",
		RunE:    change(http.MethodDelete),
	})
}
