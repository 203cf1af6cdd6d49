package ui

import (
	"fmt"
	"strings"

	"github.com/a-h/templ"

	"github.com/regent/regent/broker/link"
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
