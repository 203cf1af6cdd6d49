package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler/plan"
	"github.com/regent/regent/services/sessions"
)

const (
	defaultBackoffSeconds = 10
	// maxSession bounds the memory of a batch.
	maxSession = 64 << 10
)

// Settings are what a request may leave out: to its default in a new schedule,
// and as it is in an edit.
type Settings struct {
	Timezone       *string  `json:"timezone,omitempty"`
	Missed         api.Name `json:"missed,omitempty" validate:"omitempty,oneof=once skip all"`
	Overlap        api.Name `json:"overlap,omitempty" validate:"omitempty,oneof=skip allow"`
	Retries        *int     `json:"retries,omitempty" validate:"omitnil,min=0,max=10"`
	BackoffSeconds *int     `json:"backoff_seconds,omitempty" validate:"omitnil,min=1,max=3600"`
}

// New is a request for a schedule.
type New struct {
	Name    api.Name     `json:"name" validate:"required,name"`
	Cron    string       `json:"cron"`
	Session sessions.New `json:"session"`
	Settings
}

// Edit is a change to a schedule. A session replaces the one before, except that
// its variables are added to those there are, which nobody can read back.
type Edit struct {
	Name     api.Name      `param:"name" json:"-"`
	Cron     *string       `json:"cron,omitempty"`
	Session  *sessions.New `json:"session,omitempty"`
	UnsetEnv []string      `json:"unset_env,omitempty" validate:"max=1024"`
	Settings
}

func (s *Service) create(ctx context.Context, c *api.Change, in New) (Schedule, error) {
	if c.Subject = string(in.Name); in.Name == "preview" {
		return Schedule{}, api.Invalid("name must not be preview, which is a route")
	}
	e := &entry{ID: api.NewID(), PersonID: c.Caller.ID}
	e.Name, e.State, e.CreatedAt = in.Name, Active, e.now()
	e.Policy = plan.Policy{Missed: plan.MissedOnce, Overlap: plan.OverlapSkip, BackoffSeconds: defaultBackoffSeconds}
	c.Tx.Queue(`SELECT FROM people WHERE id = $1 FOR SHARE`, e.PersonID) // their removal waits, and so finds it
	if err := s.apply(ctx, c.Tx, e, Edit{Cron: &in.Cron, Session: &in.Session, Settings: in.Settings}); err != nil {
		return Schedule{}, err
	}
	first, err := e.firstSlot(e.CreatedAt)
	if err != nil {
		return Schedule{}, err
	}
	c.Tx.Refuse("schedules_name_key", api.Conflict("a schedule named %s exists", in.Name))
	c.Tx.Queue(`INSERT INTO schedules (id, `+definition+`, name, person_id, state, created_at, planned_at, cursor, wake_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $14, $15, $15)`, append(e.definition(), e.Name, e.PersonID, e.State, e.CreatedAt, first)...)
	c.Tx.Wake(s.changed.Notify)
	return readOne(ctx, c.Tx, c.Caller, e.Name)
}

func (s *Service) edit(ctx context.Context, c *api.Change, in Edit) (Schedule, error) {
	e, err := control(ctx, c, in.Name)
	if err != nil {
		return Schedule{}, err
	}
	old, now := *e, e.now()
	if err := s.apply(ctx, c.Tx, e, in); err != nil {
		return Schedule{}, err
	}
	p := plan.Plan{Cursor: old.state().Cursor}
	if e.Cron != old.Cron || e.Timezone != old.Timezone {
		p = plan.Forgo(old.state(), now, old.whyIdle("the schedule's times were changed"))
		if p.Cursor, err = e.firstSlot(now); err != nil {
			return Schedule{}, err
		}
	}
	c.Tx.Queue(`UPDATE schedules SET (`+definition+`) = ($2, $3, $4, $5, $6, $7, $8, $9, $10) WHERE id = $1`, e.definition()...)
	return s.replan(ctx, c, e, p)
}

const definition = `cron, timezone, launch, env, env_names, missed, overlap, retries, backoff_seconds`

// definition returns the schedule's ID, and the values of those columns.
func (e *entry) definition() []any {
	return []any{e.ID, e.Cron, e.Timezone, e.Launch, e.Env, e.EnvNames, e.Missed, e.Overlap, e.Retries, e.BackoffSeconds}
}

func (e *entry) firstSlot(now time.Time) (time.Time, error) {
	first := e.calendar.Next(now)
	if first.IsZero() {
		return first, api.Invalid("cron: that time has passed")
	}
	return first, nil
}

// apply makes a change in memory, and refuses it if the result could not run.
func (s *Service) apply(ctx context.Context, tx *authority.Tx, e *entry, in Edit) error {
	e.Missed, e.Overlap = cmp.Or(string(in.Missed), e.Missed), cmp.Or(string(in.Overlap), e.Overlap)
	e.Retries, e.BackoffSeconds = *cmp.Or(in.Retries, &e.Retries), *cmp.Or(in.BackoffSeconds, &e.BackoffSeconds)
	e.Cron = strings.Join(strings.Fields(*cmp.Or(in.Cron, &e.Cron)), " ")
	_, zone, err := parseCalendar(e.Cron, *cmp.Or(in.Timezone, &e.Timezone))
	if err != nil {
		return err
	}
	e.Timezone, e.Session = zone.String(), *cmp.Or(in.Session, &e.Session)
	if err := e.Session.Check(); err != nil {
		return err
	}
	if err := s.changeEnv(e, in.UnsetEnv); err != nil {
		return err
	}
	at, err := s.place(ctx, tx, e)
	if err != nil {
		return err
	}
	if e.Session.Machine == "" && len(e.Session.Labels) == 0 { // the only machine, which it keeps when another enrols
		if e.Session.Machine = at.machine.Name; at.machine.Name == "" {
			return api.Conflict("%s", at.unavailable)
		}
	}
	if e.Launch, err = json.Marshal(e.Session); err != nil {
		return err
	} else if len(e.Launch)+len(e.Env) > maxSession {
		return api.Invalid("session must be at most 64 KiB; put a long script in a file")
	}
	return e.parse()
}

// changeEnv moves the session's variables into the sealed environment.
func (s *Service) changeEnv(e *entry, unset []string) error {
	env, err := s.openEnv(e)
	if err != nil && len(e.Session.Env)+len(unset) == 0 {
		return err
	} else if err != nil {
		env = map[string]string{}
	}
	maps.DeleteFunc(env, func(name, _ string) bool { return slices.Contains(unset, name) })
	maps.Copy(env, e.Session.Env)
	e.Session.Env, e.Env, e.EnvNames = nil, nil, append([]string{}, slices.Sorted(maps.Keys(env))...)
	if len(env) == 0 {
		return nil
	}
	plain, err := json.Marshal(env)
	if err == nil {
		e.Env, err = s.Keys.Seal(plain, e.envBinding())
	}
	return err
}
