package ui

import (
	"net/http"

	"github.com/a-h/templ"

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

func repositories(p projects.Project) (all templ.Component) {
	for _, r := range p.Repositories {
		all = join(all, styled("mono clip", string(r.Machine)+":"+r.Path+choose(r.Base == "", "", " ("+r.Base+")")))
	}
	return all
}

func editRepository(v *visit) error {
	at := path("projects", v.param("name"))
	p := load[projects.Project](v, at)
	var known projects.Repository
	if len(p.Repositories) == 1 {
		known = p.Repositories[0]
	}
	machine := machineInput.filled(string(known.Machine))
	machine.Required = true
	return v.ask(form{Title: "The repository of " + v.param("name"), Lead: "The project’s sessions start there, and its agents get worktrees of it. Each machine has its own.", Verb: "Save", Back: "/projects", Inputs: []input{
		machine,
		{Name: "base", Label: "Branch to start from", Hint: "By default, what is checked out there.", Value: known.Base, Mono: true, Half: true},
		{Name: "path", Label: "Folder", Hint: "Absolute, or from the home folder. Leave it empty to forget this machine’s.", Value: known.Path, Mono: true},
	}}, func() error {
		if v.name("machine") == "" {
			return api.Invalid("machine is required")
		}
		route := at + path("repositories", string(v.name("machine")))
		if v.trimmed("path") == "" {
			return v.change(http.MethodDelete, route, nil, "/projects")
		}
		return v.change(http.MethodPut, route, projects.Location{Path: v.field("path"), Base: v.field("base")}, "/projects")
	})
}
