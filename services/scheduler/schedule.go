package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler/calendar"
	"github.com/regent/regent/services/scheduler/plan"
	"github.com/regent/regent/services/sessions"
)

const shownRuns = 5

// State says whether a schedule's slots run.
type State string

// The first three are stored. The others are shown in place of Active.
const (
	Active   State = "active"
	Paused   State = "paused"
	Disabled State = "disabled"
	Held     State = "held" // work is due, and no machine can take it
	Done     State = "done" // no slot is left
)

// Schedule starts a session at set times.
type Schedule struct {
	Name     api.Name     `json:"name"`
	Person   api.Name     `json:"person"`
	Cron     string       `json:"cron"`
	Timezone string       `json:"timezone"`
	Session  sessions.New `json:"session" db:"-"` // without its environment
	EnvNames []string     `json:"env_names"`
	plan.Policy
	State      State       `json:"state" jsonschema:"enum=active,enum=paused,enum=disabled,enum=held,enum=done"`
	Reason     string      `json:"reason,omitempty"`
	NextRuns   []time.Time `json:"next_runs"`
	LastRun    *Run        `json:"last_run,omitempty"`
	RecentRuns []Run       `json:"recent_runs,omitempty" db:"-"` // only where a list is asked for them
	CreatedAt  time.Time   `json:"created_at"`
}

type ref struct {
	Name api.Name `param:"name" json:"-"`
}

func noSuchSchedule(name api.Name) *api.Problem {
	return api.NotFound("no schedule is named %.64q; `regent schedule list` shows them", name)
}

func show(ctx context.Context, c *api.Call, in ref) (Schedule, error) {
	return readOne(ctx, c.DB, c.Caller, in.Name)
}

func readOne(ctx context.Context, q authority.Querier, caller api.Caller, name api.Name) (Schedule, error) {
	found, err := read(ctx, q, `name = $1 AND ($2 = '' OR person_id = $2)`, name, caller.SeesOnly())
	if len(found) == 0 {
		return Schedule{}, cmp.Or[error](err, noSuchSchedule(name))
	}
	return found[0], nil
}

// read returns schedules as people see them, also those that cannot run.
func read(ctx context.Context, q authority.Querier, where string, args ...any) ([]Schedule, error) {
	entries, err := authority.All[entry](ctx, q, `SELECT s.*, (SELECT name FROM people WHERE id = s.person_id) AS person,
			(SELECT to_json(r) FROM (SELECT `+runColumns+` FROM schedule_runs WHERE schedule_id = s.id ORDER BY number DESC LIMIT 1) r) AS last_run
		FROM schedules s WHERE `+where, args...)
	shown := make([]Schedule, len(entries))
	for i, e := range entries {
		if e.parse() == nil && e.State == Active {
			from := e.now()
			if e.Cursor != nil && e.HeldFor == nil && from.Sub(*e.Cursor) < plan.Grace {
				from = e.Cursor.Add(-time.Second) // it may have just come due, and is still to run
			}
			e.NextRuns = calendar.Upcoming(e.calendar, from, shownRuns)
			if e.HeldFor != nil {
				e.State = Held
			} else if e.Cursor == nil {
				e.State = Done
			}
			if e.ahead() {
				e.Reason = fmt.Sprintf("a leader's clock has used up its slots until %s; if that clock was wrong, run `regent schedule rewind %s`",
					e.PlannedAt.UTC().Format(time.RFC3339), e.Name)
			}
		}
		shown[i] = e.Schedule
	}
	return shown, err
}

// Preview is the slots that an expression gives.
type Preview struct {
	Times []time.Time `json:"times"`
}

type previewRequest struct {
	Cron     string    `param:"cron" json:"-"`
	Timezone string    `param:"timezone" json:"-"`
	After    time.Time `param:"after" json:"-"`
	Count    int       `param:"count" json:"-" validate:"min=0,max=1000"`
}

func preview(_ context.Context, _ *api.Call, in previewRequest) (Preview, error) {
	c, _, err := parseCalendar(in.Cron, in.Timezone)
	if err != nil {
		return Preview{}, err
	}
	if in.After.IsZero() {
		in.After = time.Now()
	} else if in.After.Unix() < 0 {
		return Preview{}, api.Invalid("after must be in 1970 or later")
	}
	return Preview{calendar.Upcoming(c, in.After, cmp.Or(in.Count, shownRuns))}, nil
}

func parseCalendar(cron, timezone string) (calendar.Calendar, *time.Location, error) {
	zone, err := calendar.Zone(timezone)
	if err != nil {
		return nil, nil, api.Invalid("timezone: %v", err)
	}
	c, err := calendar.Parse(cron, zone)
	if err != nil {
		return nil, nil, api.Invalid("cron: %v", err)
	}
	return c, zone, nil
}
