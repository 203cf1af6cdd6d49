package ui

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

// shownMatches is how many places a search offers.
const shownMatches = 30

// destination is somewhere to jump to.
type destination struct{ Name, Kind, Href string }

var sessionID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z2-7]{16}$`) })

var shortcuts = []action{
	open(api.Operator, "New session", "/new/session"), open(api.Operator, "New schedule", "/new/schedule"), open(api.Operator, "Publish a site", "/new/site"),
	open(api.Owner, "Add a machine", "/new/machine"), open(api.Owner, "New project", "/new/project"), open(api.Owner, "New secret", "/new/secret"),
	open(api.Owner, "Back up now", "/new/backup"), open(api.Owner, "Invite a person", "/new/person"), open(api.Viewer, "New token", "/new/token"),
}

// showJump searches the names of pages and things. Ctrl+K shows its matches in a dialog.
func showJump(v *visit) error {
	typed := strings.ToLower(v.trimmed("q"))
	var all []destination
	for _, s := range sections {
		if v.sees(s.Role) {
			all = append(all, destination{s.Name, "page", s.Path})
		}
	}
	all = append(all, destination{"Account", "page", "/account"})
	for _, a := range shortcuts {
		if v.may(a.Role) {
			all = append(all, destination{a.Label, "action", a.Href})
		}
	}
	if typed != "" && !v.noDatabase {
		all = append(all, v.things(typed)...)
	}
	at := func(d destination) int { return strings.Index(strings.ToLower(d.Name), typed) }
	all = slices.DeleteFunc(all, func(d destination) bool { return at(d) < 0 })
	slices.SortStableFunc(all, func(a, b destination) int { return cmp.Compare(min(at(a), 1), min(at(b), 1)) })
	if v.field("go") != "" && len(all) > 0 {
		return v.redirect(all[0].Href)
	}
	v.err = choose(v.noDatabase, nil, v.err) // the pages can be offered all the same
	return v.page(head{Title: "Jump to", Still: true, Narrow: true}, filters("Search", input{Name: "q", Label: "Name"}), matches(all[:min(shownMatches, len(all))]))
}

func (v *visit) things(typed string) (all []destination) {
	for _, kind := range []string{"machine", "schedule", "site", "project", "secret", "webhook"} {
		if !v.sees(sectionOf("/" + kind + "s").Role) {
			continue
		}
		for _, thing := range load[api.List[struct {
			Name     string `json:"name"`
			Hostname string `json:"hostname"`
		}]](v, with("/"+kind+"s?limit=200", "contains", typed)).Items {
			name := cmp.Or(thing.Name, thing.Hostname)
			all = append(all, destination{name, kind, choose(kind == "project", with("/sessions", "project", name), path(kind+"s", name))})
		}
	}
	for _, s := range load[api.List[sessions.Session]](v, "/sessions?state=running").Items {
		all = append(all, destination{title(s), "session on " + string(s.Machine), path("sessions", s.ID)})
	}
	if sessionID().MatchString(typed) {
		all = append(all, destination{typed, "session", path("sessions", typed)})
	}
	return all
}
