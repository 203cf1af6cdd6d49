package ui

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/scheduler/calendar"
	"github.com/regent/regent/services/scheduler/plan"
)

func showSchedules(v *visit) error {
	list := listed[scheduler.Schedule](v, "/schedules?recent=12")
	return v.page(head{Title: "Schedules", Lead: "Sessions that start at set times, once for each slot.", Actions: []action{
		open(api.Operator, "Import a crontab", "/new/crontab"), open(api.Operator, "New schedule", "/new/schedule").primary(),
	}}, table("Schedule,State,When,Next,Past runs", list.Items, "No schedules yet.", func(s scheduler.Schedule) row {
		return cells(s.Name, join(linkTo("schedules", s.Name), styled("mono muted clip", brief(work(s.Session.Command, s.Session.Agent, s.Session.Prompt)))), state(s.State),
			join(text(calendar.Describe(s.Cron)), aside(s.Timezone)), nextRun(s), strip(s.RecentRuns))
	}), v.pager(list.Next))
}

func nextRun(s scheduler.Schedule) templ.Component {
	if len(s.NextRuns) == 0 {
		return nil
	}
	return ago(&s.NextRuns[0])
}

func runTone(r scheduler.Run) tone {
	switch {
	case r.Outcome == plan.Ran:
		return choose(r.Succeeded(), good, bad)
	case r.Outcome.Open():
		return busy
	}
	return cmp.Or(tones[string(r.Outcome)], idle)
}

func runWord(r scheduler.Run) string {
	r.Reason = ""
	return r.String()
}

func runState(r *scheduler.Run) templ.Component {
	if r == nil {
		return styled("muted", "not yet")
	}
	return mark(runTone(*r), runWord(*r))
}

// tally says in words what a strip shows.
func tally(runs []scheduler.Run) string {
	words := make([]string, len(runs))
	for i, r := range runs {
		words[i] = runWord(r)
	}
	return "Newest first: " + cmp.Or(commas(words), "no runs")
}

// inZone shows a time on a schedule's own clock.
func inZone(t time.Time, timezone string) string {
	if zone, err := calendar.Zone(timezone); err == nil {
		t = t.In(zone)
	}
	return t.Format(choose(t.Second() == 0, "Mon 2 Jan 2006, 15:04 MST", "Mon 2 Jan 2006, 15:04:05 MST"))
}

func showSchedule(v *visit) error {
	name := v.param("name")
	at := path("schedules", name)
	s := load[scheduler.Schedule](v, at)
	runs := listed[scheduler.Run](v, at+"/runs")
	stopped := s.State == scheduler.Paused || s.State == scheduler.Disabled
	return v.page(head{Title: name, State: state(s.State), Lead: calendar.Describe(s.Cron) + " (" + s.Timezone + ").", Actions: []action{
		press(api.Operator, "Run now", at+"/runs").primary(),
		choose(stopped, press(api.Operator, "Resume", at+"/resume"), press(api.Operator, "Pause", at+"/pause")),
		open(api.Operator, "Rewind", at+"/rewind").when(!stopped && strings.Contains(s.Reason, "rewind")),
		open(api.Operator, "Edit", at+"/edit"),
		open(api.Operator, "Delete", at+"/delete").danger(),
	}},
		only(s.Reason != "", callout(warn, sentence(s.Reason))),
		columns(
			panel("Settings", facts(
				fact{"Command", styled("mono wide", work(s.Session.Command, s.Session.Agent, s.Session.Prompt))},
				fact{"Cron", mono(s.Cron)},
				fact{"Machine", join(linkTo("machines", s.Session.Machine), labels(s.Session.Labels))},
				fact{"Project", text(s.Session.Project)},
				fact{"Folder", mono(s.Session.Dir)},
				fact{"Variables", mono(commas(s.EnvNames))},
				fact{"Person", text(s.Person)},
				fact{"Missed slots", text(s.Missed)},
				fact{"Overlap", text(s.Overlap)},
				fact{"Retries", only(s.Retries > 0, text(fmt.Sprintf("%d, the first after %s", s.Retries, duration(s.BackoffSeconds))))},
			)),
			panel("Next runs", table("Slot,Due", s.NextRuns, "None is planned.", func(t time.Time) row {
				return cells(t.String(), text(inZone(t, s.Timezone)), ago(&t))
			})),
		),
		panel("Past runs", join(only(len(runs.Items) > 0, strip(runs.Items)), table("Slot,Outcome,Attempt,Late by,Took,Actions", runs.Items, "It has not run yet.", func(r scheduler.Run) row {
			return runRow(s, r)
		}), v.pager(runs.Next))))
}

func runRow(s scheduler.Schedule, r scheduler.Run) row {
	slot := text(inZone(r.Slot, s.Timezone))
	var late, took templ.Component
	if r.StartedAt != nil {
		slot, late = anchor(path("sessions", r.ID), slot), only(r.LatenessMS != nil, text((time.Duration(orZero(r.LatenessMS))*time.Millisecond).String()))
		if r.EndedAt != nil {
			took = text(r.EndedAt.Sub(*r.StartedAt).Round(time.Millisecond).String())
		}
	}
	return cells(r.ID, slot, join(runState(&r), aside(r.Reason)), only(r.Attempt > 0, join(text(strconv.Itoa(r.Attempt)), only(r.Manual, badges("manual")))), late, took,
		actions(open(api.Operator, "Cancel", path("schedules", string(s.Name), "runs", r.ID, "cancel")).danger().about("run "+r.ID).when(r.Outcome.Open())))
}

// previewSchedule is the part of a schedule's form that follows what is typed.
func previewSchedule(v *visit) error {
	cron, timezone := v.field("cron"), cmp.Or(v.trimmed("timezone"), "UTC")
	preview, err := get[scheduler.Preview](v, with("/schedules/preview", "cron", cron, "timezone", timezone, "count", "3"))
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return v.show(cronPreview(aside(sentence(problem.Detail))))
	} else if err != nil {
		return err
	}
	shown := text(calendar.Describe(cron))
	for _, t := range preview.Times {
		shown = join(shown, aside(inZone(t, timezone)))
	}
	return v.show(cronPreview(shown))
}

func deleteSchedule(v *visit) error {
	at := path("schedules", v.param("name"))
	return v.ask(form{Title: "Delete schedule " + v.param("name") + "?", Lead: "Its history goes with it. Runs that are at work go on.", Verb: "Delete", Back: at, Danger: true}, func() error {
		return v.change(http.MethodDelete, at, nil, "/schedules")
	})
}

func rewindSchedule(v *visit) error {
	at := path("schedules", v.param("name"))
	return v.ask(form{Title: "Rewind schedule " + v.param("name") + "?", Lead: "The slots that a clock used up while it was set ahead will run again.", Verb: "Rewind", Back: at, Danger: true}, func() error {
		return v.change(http.MethodPost, at+"/rewind", nil, at)
	})
}

func cancelRun(v *visit) error {
	at := path("schedules", v.param("name"))
	return v.ask(form{Title: "Cancel run " + v.param("id") + " of " + v.param("name") + "?", Lead: "Its session is stopped, and it is not tried again.", Verb: "Cancel the run", Back: at, Danger: true}, func() error {
		return v.change(http.MethodPost, at+path("runs", v.param("id"), "cancel"), nil, at)
	})
}
