package cli

import (
	"context"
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
