package ui

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/scheduler/calendar"
	"github.com/regent/regent/services/scheduler/crontab"
	"github.com/regent/regent/services/sessions"
)

func scheduleForm(f form, s scheduler.Schedule) form {
	first, more := launchInputs(s.Session)
	f.Inputs = slices.Concat(f.Inputs, []input{
		{Name: "cron", Label: "When", Hint: "Five cron fields, `@every` or `@at`.", Value: s.Cron, Mono: true, Required: true, Half: true},
		{Name: "timezone", Label: "Time zone", Value: s.Timezone, Half: true, Below: cronPreview(templ.NopComponent)},
	}, first)
	f.More = slices.Concat([]input{
		{Name: "missed", Label: "Missed slots to run", Options: []string{"once", "skip", "all"}, Value: s.Missed, Half: true},
		{Name: "overlap", Label: "While a run has not ended", Options: []string{"skip", "allow"}, Value: s.Overlap, Half: true},
		{Name: "retries", Label: "Retries", Kind: number, Value: strconv.Itoa(s.Retries), Half: true},
		{Name: "backoff", Label: "First retry after", Value: choose(s.BackoffSeconds > 0, duration(s.BackoffSeconds), ""), Half: true},
	}, more, f.More)
	return f
}

func (v *visit) scheduleSettings() scheduler.Settings {
	return scheduler.Settings{
		Timezone: new(cmp.Or(v.trimmed("timezone"), "UTC")), Missed: v.name("missed"), Overlap: v.name("overlap"),
		Retries: new(orZero(v.whole("retries"))), BackoffSeconds: v.seconds("backoff"),
	}
}

func createSchedule(v *visit) error {
	return v.ask(scheduleForm(form{Title: "New schedule", Verb: "Create", Back: "/schedules", Inputs: []input{nameInput}}, scheduler.Schedule{}), func() error {
		in := scheduler.New{Name: v.name("name"), Cron: v.field("cron"), Session: v.launch(sessions.New{}), Settings: v.scheduleSettings()}
		return v.change(http.MethodPost, "/schedules", in, path("schedules", string(in.Name)))
	})
}

func editSchedule(v *visit) error {
	at := path("schedules", v.param("name"))
	s := load[scheduler.Schedule](v, at)
	unread := v.err
	f := form{Title: "Edit " + v.param("name"), Verb: "Save", Back: at}
	if len(s.EnvNames) > 0 {
		f.More = []input{{Name: "unset", Label: "Variables to remove", Hint: "It has " + commas(s.EnvNames) + ". The others stay.", Mono: true}}
	}
	return v.ask(scheduleForm(f, s), func() error {
		v.err = unread
		in := scheduler.Edit{Cron: new(v.field("cron")), Session: new(v.launch(s.Session)), UnsetEnv: words[string](v, "unset"), Settings: v.scheduleSettings()}
		return v.change(http.MethodPatch, at, in, at)
	})
}

// crontabLine is what became of one line of a crontab, or would.
type crontabLine struct {
	crontab.Job
	Result templ.Component
}

func importCrontab(v *visit) error {
	return v.ask(form{Title: "Import a crontab", Lead: "Importing again creates only what is new. Take the jobs out of the crontab afterwards, or cron runs them too.", Verb: "Import", Back: "/schedules", Inputs: []input{
		{Name: "crontab", Label: "Crontab", Hint: "What `crontab -l` prints.", Kind: lines, Mono: true, Required: true},
		machineInput, projectInput, {Name: "timezone", Label: "Time zone", Required: true},
	}}, func() error {
		scope := string(v.name("machine") + " " + v.name("project")) // as the CLI's, so that the names agree
		jobs, problems, err := crontab.Read(strings.NewReader(v.block("crontab")), crontab.Options{Timezone: v.trimmed("timezone"), Scope: scope})
		if err != nil {
			return api.Invalid("%s", err)
		} else if len(problems) > 0 {
			return api.Invalid("nothing was imported; line %d: %s", problems[0].Line, problems[0].Reason)
		}
		results := make([]crontabLine, len(jobs))
		for i, job := range jobs {
			if results[i], err = v.importJob(job); err != nil {
				return err
			}
		}
		return v.outcome("Crontab imported", "Take these jobs out of the crontab, or cron runs them too.", "/schedules",
			table("Schedule,When,Result", results, "It has no jobs.", func(l crontabLine) row {
				return cells(l.Name, linkTo("schedules", l.Name), text(calendar.Describe(l.Cron)), l.Result)
			}))
	})
}

// importJob needs no idempotency key, since a job always gets the same name.
func (v *visit) importJob(job crontab.Job) (crontabLine, error) {
	if _, err := get[api.None](v, path("schedules", job.Name)); err == nil {
		return crontabLine{job, state("exists")}, nil
	}
	v.r.Header.Del("Idempotency-Key")
	session := sessions.New{Machine: v.name("machine"), Project: v.name("project"), Command: job.Command, Dir: job.Dir, Env: job.Env}
	_, err := submit[api.None](v, http.MethodPost, "/schedules", scheduler.New{Name: api.Name(job.Name), Cron: job.Cron, Session: session, Settings: scheduler.Settings{Timezone: &job.Timezone}})
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		problem.Detail = fmt.Sprintf("line %d: %s; importing again is safe", job.Line, problem.Detail)
	}
	return crontabLine{job, mark(good, "created")}, err
}
