package ui

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
	"github.com/regent/regent/services/sessions"
)

// shownFiles is how many of the changed files are listed above the patch.
const shownFiles = 100

func showChanges(v *visit) error {
	s := v.session()
	return s.tab("/changes", fromMachine(s, "/changes", func(c sessions.Changes) templ.Component {
		against := aside(fmt.Sprintf("Against %s, at %.10s. %s changed.", c.Base, c.MergeBase, count(len(c.Files), "file")))
		return join(actions(action{Label: "Compare again", Href: s.at + "/changes"}), against,
			only(c.Truncated, callout(warn, "This is only the start of the changes. Git shows the rest in the worktree.")),
			table("File,Added,Removed", c.Files[:min(shownFiles, len(c.Files))], "Nothing has changed.", func(f link.ChangedFile) row {
				return cells(f.Path, mono(f.Path), text(choose(f.Binary, "binary", fmt.Sprint(f.Added))), only(!f.Binary, text(fmt.Sprint(f.Removed))))
			}),
			only(c.Patch != "", patchText(patchRuns(c.Patch))),
			facts(fact{"Worktree", styled("mono wide", c.Worktree)}))
	}))
}

// patchRun is lines of one kind, which share an element.
type patchRun struct{ Class, Text string }

func patchRuns(patch string) (runs []patchRun) {
	start, at, class := 0, 0, ""
	for line := range strings.Lines(patch) {
		next := class
		switch {
		case strings.HasPrefix(line, "diff "):
			next = "file"
		case line[0] == '@':
			next = "hunk"
		case class != "file": // whose +++ and --- are no changes
			next = choose(line[0] == '+', "added", choose(line[0] == '-', "removed", ""))
		}
		if next != class && at > start {
			runs, start = append(runs, patchRun{class, patch[start:at]}), at
		}
		at, class = at+len(line), next
	}
	return append(runs, patchRun{class, patch[start:]})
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
