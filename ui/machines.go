package ui

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"
	"github.com/dustin/go-humanize"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/sessions"
)

func showMachines(v *visit) error {
	list := listed[machines.Machine](v, "/machines")
	return v.page(head{Title: "Machines", Lead: "The computers that run sessions.", Actions: []action{open(api.Owner, "Add a machine", "/new/machine").primary()}},
		table("Machine,State,CPU,Memory,Disk,Labels,Version", list.Items, "No machine is enrolled yet. Adding one takes a single command.", func(m machines.Machine) row {
			cpu, memory, disk := gauges(m)
			return cells(m.ID, linkTo("machines", m.Name), machineState(m), cpu, memory, disk, labels(m.Labels), styled("muted clip", orZero(m.Vitals).Version))
		}), v.pager(list.Next))
}

func machineState(m machines.Machine) templ.Component {
	if m.RevokedAt != nil {
		return state("revoked")
	}
	return join(state(choose(m.Online, "online", "offline")), ago(m.OfflineSince), only(m.Drained, badges("drained")))
}

// gauges shows a machine's load, which is known only while it is online.
func gauges(m machines.Machine) (cpu, memory, disk templ.Component) {
	vitals := orZero(m.Vitals)
	part := func(name string, used, total uint64) templ.Component {
		if !m.Online || m.Vitals == nil || total == 0 {
			return styled("muted", "unknown")
		}
		return gauge(name, int(100*float64(used)/float64(total)))
	}
	return part("CPU", uint64(vitals.CPUPercent), 100), part("Memory", vitals.MemoryUsed, vitals.MemoryTotal), part("Disk", vitals.DiskUsed, vitals.DiskTotal)
}

func labels(l machines.Labels) templ.Component {
	return only(len(l) > 0, badges(strings.Split(l.String(), ",")...))
}

func inviteMachine(v *visit) error {
	return v.ask(form{
		Title: "Add a machine", Lead: "It needs the `regent` binary and tmux, and opens no port.", Verb: "Make the command", Back: "/machines", Sensitive: true,
		Inputs: []input{{Name: "name", Label: "Name", Hint: "Leave it empty to use the machine’s hostname."}},
	}, func() error {
		return v.invitation("/machines", "Run this on the machine", "regent broker --data-dir ~/.regent --enroll ")
	})
}

func showMachine(v *visit) error {
	name := v.param("name")
	at := path("machines", name)
	m := load[machines.Machine](v, at)
	recent := load[api.List[sessions.Session]](v, with("/sessions", "machine", name, "limit", "10"))
	h := head{Title: name, State: machineState(m)}
	if m.RevokedAt == nil {
		h.Actions = []action{
			open(api.Operator, "New session", with("/new/session", "machine", name)).primary(),
			open(api.Owner, "Edit", at+"/edit"),
			press(api.Owner, choose(m.Drained, "Undrain", "Drain"), fmt.Sprint(at, "/drained?to=", !m.Drained)),
			press(api.Owner, "Renew key", at+"/renew"),
			open(api.Owner, "Revoke", at+"/revoke").danger(),
		}
	}
	vitals := orZero(m.Vitals)
	cpu, memory, disk := gauges(m)
	of := func(whole string) templ.Component { return only(m.Vitals != nil, aside("of "+whole)) }
	return v.page(h,
		only(m.Problem != "", callout(bad, sentence(m.Problem))),
		facts(
			fact{"CPU", join(cpu, of(count(int(vitals.CPUs), "core")))},
			fact{"Memory", join(memory, of(humanize.IBytes(vitals.MemoryTotal)))},
			fact{"Disk", join(disk, of(humanize.IBytes(vitals.DiskTotal)))},
			fact{"Link delay", text(delay(m.Delay))},
			fact{"Broker", join(text(vitals.Version), aside(vitals.Platform))},
			fact{"Agents", text(commas(vitals.Agents))},
			fact{"Labels", labels(m.Labels)},
			fact{"Alert", text(choose(m.Away, "not until it is next seen", "after "+duration(m.AlertAfterSeconds)+" offline"))},
			fact{"Planned downtime", only(len(m.Downtime.Windows) > 0, join(text(strings.Join(m.Downtime.Windows, "; ")), aside(m.Downtime.Timezone)))},
			fact{"Enrolled", ago(&m.EnrolledAt)},
			fact{"Key", mono(m.KeyID)},
			fact{"Key expires", ago(&m.ExpiresAt)},
		),
		panel("Recent sessions", sessionTable(recent.Items, "Nothing has run here."), action{Label: "All sessions", Href: with("/sessions", "machine", name), Style: "quiet"}))
}

func editMachine(v *visit) error {
	at := path("machines", v.param("name"))
	m := load[machines.Machine](v, at)
	return v.ask(form{Title: "Edit " + v.param("name"), Verb: "Save", Back: at, Inputs: []input{
		{Name: "had", Kind: hidden, Value: m.Labels.String()},
		{Name: "labels", Label: "Labels", Hint: "Such as `os=linux, gpu=yes`.", Value: m.Labels.String(), Mono: true},
		{Name: "windows", Label: "Planned downtime", Hint: "No alert in these windows, one on each line: `sat,sun` or `mon-fri 19:00-08:00`.", Kind: lines, Value: strings.Join(m.Downtime.Windows, "\n"), Mono: true},
		{Name: "timezone", Label: "Time zone", Value: m.Downtime.Timezone, Half: true},
		{Name: "alert_after", Label: "Alert when offline for", Value: duration(m.AlertAfterSeconds), Half: true},
		{Name: "away", Label: "No alert until it has gone and come back", Kind: check, Value: fmt.Sprint(m.Away)},
	}}, func() error {
		in := machines.Update{Labels: v.labels("labels"), Away: new(v.checked("away")), AlertAfterSeconds: v.seconds("alert_after"), Downtime: &machines.Downtime{}}
		if windows := v.eachLine("windows"); windows != nil {
			in.Downtime = &machines.Downtime{Windows: windows, Timezone: v.trimmed("timezone")}
		}
		in.RemoveLabels = slices.Sorted(maps.Keys(v.labels("had"))) // before the others are added
		return v.change(http.MethodPatch, at, in, at)
	})
}

func drainMachine(v *visit) error {
	return v.change(http.MethodPatch, path("machines", v.param("name")), machines.Update{Drained: new(v.checked("to"))}, v.next())
}

func renewMachine(v *visit) error {
	at := path("machines", v.param("name"))
	return v.change(http.MethodPost, at+"/renew", nil, at+"?changed=renewal")
}

func revokeMachine(v *visit) error {
	name := v.param("name")
	at := path("machines", name)
	running := load[api.List[sessions.Session]](v, with("/sessions", "machine", name, "state", "running", "limit", "10"))
	return v.ask(form{
		Title: "Revoke machine " + name + "?", Verb: "Revoke", Back: at, Danger: true, Sensitive: true,
		Lead:  "It is shut out for good, and its sites stop. What runs on it goes on, out of Regent’s reach.",
		Above: only(len(running.Items) > 0, table("Running there,Person", running.Items, "", func(s sessions.Session) row { return cells(s.ID, sessionLink(s), text(s.Person)) })),
	}, func() error { return v.change(http.MethodPost, at+"/revoke", nil, at) })
}
