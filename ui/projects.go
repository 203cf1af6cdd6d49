package ui

import (
	"net/http"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
)

func showProjects(v *visit) error {
	list := listed[projects.Project](v, "/projects")
	return v.page(head{Title: "Projects", Lead: "A project groups sessions, and decides which secrets they get.", Actions: []action{open(api.Owner, "New project", "/new/project").primary()}},
		table("Project,Repository,Created,Actions", list.Items, "No projects yet. Sessions can do without one.", func(p projects.Project) row {
			name := string(p.Name)
			return cells(name, anchor(with("/sessions", "project", name), text(name)), repositories(p), ago(&p.CreatedAt), actions(
				open(api.Owner, "Repository", path("projects", name, "repository")).about("of "+name),
				action{Label: "Secrets", Href: with("/secrets", "project", name)}.about("of "+name).when(v.sees(api.Owner)),
				open(api.Operator, "New session", with("/new/session", "project", name)).about("in "+name),
			))
		}), v.pager(list.Next))
}

func createProject(v *visit) error {
	return v.ask(form{Title: "New project", Verb: "Create", Back: "/projects", Inputs: []input{nameInput}}, func() error {
		return v.change(http.MethodPost, "/projects", projects.New{Name: v.name("name")}, "/projects")
	})
}
