package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/scheduler/calendar"
)

var completeSchedule = completeFrom("schedules", "name")

func (a *app) schedule() *cobra.Command {
	// verb makes a command of one request, whose reply is the schedule.
	verb := func(name, short, method string, forPeople func(scheduler.Schedule), action ...string) *cobra.Command {
		return &cobra.Command{
			Use: name + " NAME", Short: short, Args: takes("NAME"), ValidArgsFunction: completeSchedule,
			Example: "  regent schedule " + name + " backup",
			RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
				s, err := client.Send[scheduler.Schedule](ctx, c, method, client.Path(append([]string{"schedules", args[0]}, action...)...), nil)
				if err != nil {
					return err
				}
				return a.print(s, func() { forPeople(s) })
			}),
		}
	}
	return noun("schedule", "Start sessions at set times",
		a.scheduleCreate(),
		a.scheduleEdit(),
		&cobra.Command{
			Use: "list", Short: "List schedules", Args: takes(),
			Example: "  regent schedule list",
			RunE:    a.call(a.scheduleList),
		},
		verb("show", "Show a schedule", http.MethodGet, a.scheduleDetails),
		verb("pause", "Skip a schedule's slots until it is resumed", http.MethodPost, a.scheduleSaved, "pause"),
		verb("resume", "Resume a paused or disabled schedule", http.MethodPost, a.scheduleSaved, "resume"),
		verb("rewind", "Give back the slots that a clock used up while it was set ahead", http.MethodPost, a.scheduleSaved, "rewind"),
		verb("delete", "Delete a schedule and its history; runs at work go on", http.MethodDelete, func(s scheduler.Schedule) { a.say("Deleted schedule %s.", s.Name) }),
		a.scheduleRun(),
		a.scheduleCancel(),
		a.scheduleHistory(),
		a.schedulePreview(),
		a.scheduleImport(),
	)
}

func (a *app) scheduleList(ctx context.Context, c *client.Client, _ []string) error {
	list, err := client.List[scheduler.Schedule](ctx, c, client.Path("schedules"), nil, 0)
	if err != nil {
		return err
	}
	return a.print(list, func() {
		table(a, "SCHEDULE,WHEN,STATE,NEXT,LAST,COMMAND", list.Items, func(s scheduler.Schedule) []string {
			var next, last string
			if len(s.NextRuns) > 0 {
				next = inZone(s.NextRuns[0], s.Timezone)
			}
			if s.LastRun != nil {
				last = fmt.Sprintf("%.30s", s.LastRun.Run)
			}
			return []string{string(s.Name), s.Cron, string(s.State), next, last, fmt.Sprintf("%.50s", describeWork(s.Session.Command, s.Session.Agent, s.Session.Prompt))}
		})
	})
}

func (a *app) scheduleDetails(s scheduler.Schedule) {
	rows := [][]string{
		{"Schedule", string(s.Name)},
		{"State", strings.TrimSuffix(string(s.State)+": "+s.Reason, ": ")},
		{"When", s.Cron + " (" + s.Timezone + ")"},
		{"Command", describeWork(s.Session.Command, s.Session.Agent, s.Session.Prompt)},
		{"Machine", strings.TrimSpace(string(s.Session.Machine) + " " + s.Session.Labels.String())},
		{"Project", string(s.Session.Project)},
		{"Folder", s.Session.Dir},
		{"Variables", strings.Join(s.EnvNames, " ")},
		{"Person", string(s.Person)},
		{"Missed", s.Missed},
		{"Overlap", s.Overlap},
		{"Retries", choose(s.Retries == 0, "", fmt.Sprintf("%d, the first after %d s", s.Retries, s.BackoffSeconds))},
	}
	if s.LastRun != nil {
		rows = append(rows, []string{"Last", fmt.Sprint(inZone(s.LastRun.Slot, s.Timezone), ", ", s.LastRun.Run)})
	}
	for i, t := range s.NextRuns {
		rows = append(rows, []string{choose(i == 0, "Next", " "), inZone(t, s.Timezone)})
	}
	a.rows(rows...)
}

func (a *app) scheduleSaved(s scheduler.Schedule) {
	a.say("Schedule %s is %s.%s", s.Name, s.State, choose(len(s.NextRuns) > 0, " It runs next at:", ""))
	for _, t := range s.NextRuns {
		a.say("  %s", inZone(t, s.Timezone))
	}
}

func (a *app) schedulePreview() *cobra.Command {
	var timezone, after string
	var count uint16
	cmd := &cobra.Command{
		Use: "preview CRON", Short: "List the times that an expression gives", Args: takes("CRON"),
		Example: `  regent schedule preview "30 2 * * mon-fri" --timezone America/New_York`,
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			query := url.Values{"cron": args, "timezone": {timezone}, "count": {strconv.Itoa(int(count))}}
			if after != "" {
				if _, err := time.Parse(time.RFC3339, after); err != nil {
					return usagef("--after takes a time such as 2030-03-14T09:30:00Z")
				}
				query.Set("after", after)
			}
			preview, err := client.Get[scheduler.Preview](ctx, c, client.Path("schedules", "preview")+"?"+query.Encode())
			if err != nil {
				return err
			}
			return a.print(preview, func() {
				for _, t := range preview.Times {
					a.say("%s", inZone(t, timezone))
				}
				if len(preview.Times) == 0 {
					a.note("that time has passed")
				}
			})
		}),
	}
	cmd.Flags().StringVar(&timezone, "timezone", "UTC", "an IANA zone")
	cmd.Flags().StringVar(&after, "after", "", "start from this RFC 3339 `time`, and not from now")
	cmd.Flags().Uint16Var(&count, "count", 5, "how many to list")
	return cmd
}

// inZone shows a time on a schedule's own clock.
func inZone(t time.Time, timezone string) string {
	if zone, err := calendar.Zone(timezone); err == nil {
		t = t.In(zone)
	}
	return t.Format("Mon " + time.DateTime + " MST")
}
