package ui

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/sessions"
)

// glance is how many rows of a list the overview shows.
const glance = 5

// tile is one figure of the overview.
type tile struct {
	Name, Href string
	Figure     templ.Component
	Tone       tone
	Note       string
}

// step is one stage of a path, such as that through a new installation.
type step struct {
	Name, About string
	Done        bool
	Action      action
}

func showOverview(v *visit) error {
	first := "?limit=" + strconv.Itoa(glance)
	fleet := load[machines.Counts](v, "/machine-counts")
	work := load[sessions.Counts](v, "/session-counts")
	running := load[api.List[sessions.Session]](v, "/sessions"+first+"&state=running")
	next := load[api.List[scheduler.Schedule]](v, "/schedules"+first+"&order=next")
	some := load[api.List[machines.Machine]](v, "/machines"+first)
	published := load[api.List[sites.Site]](v, "/sites?limit=100")
	ever := len(running.Items) > 0 || len(load[api.List[sessions.Session]](v, "/sessions?limit=1").Items) > 0
	var targets []backupTarget
	if v.sees(api.Owner) {
		targets = load[api.List[backupTarget]](v, "/backup-targets").Items
	}
	figures := []tile{v.clusterTile(), machineTile(fleet), sessionTile(work), siteTile(published)}
	if v.sees(api.Owner) {
		figures = append(figures, backupTile(targets))
	}
	all := func(href, what string) action { return action{Label: "All " + what, Href: href, Style: "quiet"} }
	return v.page(head{Title: "Overview", Actions: []action{open(api.Operator, "New session", "/new/session").primary().when(fleet.Enrolled > 0)}},
		v.attention(),
		v.guide(fleet.Enrolled > 0, ever, len(published.Items) > 0, lastBackup(targets) != nil),
		tiles(figures),
		columns(
			panel("Running sessions", table("Command,Machine,Started", running.Items, "Nothing is running.", func(s sessions.Session) row {
				return cells(s.ID, sessionLink(s), linkTo("machines", s.Machine), ago(s.StartedAt))
			}), all("/sessions", "sessions")),
			panel("Next runs", table("Schedule,Next,Last", next.Items, "Nothing is scheduled.", func(s scheduler.Schedule) row {
				return cells(s.Name, linkTo("schedules", s.Name), nextRun(s), runState(s.LastRun))
			}), all("/schedules", "schedules")),
			panel("Machines", table("Machine,State,CPU,Memory", some.Items, "No machine is enrolled.", func(m machines.Machine) row {
				cpu, memory, _ := gauges(m)
				return cells(m.ID, linkTo("machines", m.Name), machineState(m), cpu, memory)
			}), all("/machines", "machines")),
			panel("Sites", table("Site,State,Leads to", published.Items[:min(glance, len(published.Items))], "Nothing is published.", func(s sites.Site) row {
				return cells(s.Hostname, linkTo("sites", s.Hostname), siteState(s), place(s))
			}), all("/sites", "sites")),
		),
	)
}

// attention is the cluster's problems and the open inbox, or word that there are none.
func (v *visit) attention() templ.Component {
	items := v.waiting.Items
	shown := join(v.problems(), only(len(items) > 0, inboxTable(items[:min(glance, len(items))], "")))
	if shown == nil {
		return only(v.status.Leader != "", calm())
	}
	return panel("Needs attention", shown, action{Label: "All in the inbox", Href: "/inbox", Style: "quiet"}.when(len(items) > glance))
}

func (v *visit) guide(machine, session, site, backup bool) templ.Component {
	if machine && session && site && backup || !v.may(api.Owner) || guideCookie.Get(v.r) != "" {
		return nil
	}
	return panel("Get started", steps(
		step{"Machine", "Enrol a computer that will run your work.", machine, open(api.Owner, "Add a machine", "/new/machine")},
		step{"Session", "Start a command that outlives your laptop.", session, open(api.Owner, "Start a session", "/new/session")},
		step{"Site", "Give a port an HTTPS hostname.", site, open(api.Owner, "Publish a site", "/new/site")},
		step{"Backup", "Save a recovery kit and take a backup.", backup, open(api.Owner, "Set up backups", "/backups")},
	), action{Label: "Hide", Href: "/preferences?guide=hidden", Post: true, Style: "quiet", About: "these steps"})
}

func share(part, whole int) templ.Component { return text(fmt.Sprintf("%d of %d", part, whole)) }

func (v *visit) clusterTile() tile {
	healthy := 0
	for _, m := range v.status.Mains {
		healthy += choose(m.Healthy, 1, 0)
	}
	t := tile{"Healthy mains", "/cluster", share(healthy, len(v.status.Mains)), choose(len(v.status.Problems) == 0, good, warn), "main " + v.status.Leader + " leads"}
	if v.status.Leader == "" {
		t.Tone, t.Note = bad, "no leader"
	}
	return t
}

func machineTile(c machines.Counts) tile {
	t := tile{"Machines online", "/machines", share(c.Online, c.Enrolled), good, "all online"}
	if c.Enrolled == 0 {
		t.Figure, t.Tone, t.Note = text("0"), idle, "none enrolled"
	} else if c.Online < c.Enrolled {
		t.Tone, t.Note = warn, fmt.Sprint(c.Enrolled-c.Online, " offline")
	}
	return t
}

func sessionTile(c sessions.Counts) tile {
	t := tile{"Sessions running", "/sessions?state=running", text(strconv.Itoa(c.Running)), choose(c.Running > 0, good, idle), "none waiting"}
	if c.Unknown > 0 {
		t.Href, t.Tone, t.Note = "/sessions?state=unknown", warn, fmt.Sprint(c.Unknown, " unknown")
	} else if c.Pending > 0 {
		t.Tone, t.Note = busy, fmt.Sprint(c.Pending, " pending")
	}
	return t
}

func siteTile(list api.List[sites.Site]) tile {
	list.Items = slices.DeleteFunc(slices.Clone(list.Items), func(s sites.Site) bool { return s.State == sites.Denied })
	live := 0
	for _, s := range list.Items {
		live += choose(s.State == sites.Live && s.Problem == "", 1, 0)
	}
	t := tile{"Sites live", "/sites", share(live, len(list.Items)), good, choose(list.Next == "", "all live", "of the first hundred")}
	if len(list.Items) == 0 {
		t.Figure, t.Tone, t.Note = text("0"), idle, "none published"
	} else if live < len(list.Items) {
		t.Tone, t.Note = warn, fmt.Sprint(len(list.Items)-live, " not live")
	}
	return t
}

func backupTile(targets []backupTarget) tile {
	t := tile{"Last backup", "/backups", ago(lastBackup(targets)), good, "verified"}
	if t.Figure == nil {
		t.Figure, t.Tone, t.Note = text("Never"), warn, "no backup"
	}
	for _, target := range targets {
		if trouble := target.trouble(); trouble != "" {
			t.Tone, t.Note = warn, trouble
		}
	}
	return t
}
