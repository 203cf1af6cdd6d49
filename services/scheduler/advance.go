package scheduler

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/scheduler/plan"
	"github.com/regent/regent/services/sessions"
)

// dispatch is one transaction's worth of plans being carried out.
type dispatch struct {
	*Service
	planWriter
	places map[string]placed
	given  map[string]int // how many of starts go to each machine
	starts []sessions.Request
}

type placed struct {
	place
	err error
}

// advance brings locked schedules up to now. Those that do not fit stay due.
func (s *Service) advance(ctx context.Context, tx *authority.Tx, entries []*entry, now time.Time) error {
	d := &dispatch{Service: s, planWriter: planWriter{tx: tx, now: now}, places: map[string]placed{}, given: map[string]int{}}
	for _, e := range entries {
		if len(d.runs) >= 2*batchSize {
			break
		}
		if err := d.add(ctx, e); refusal(err) != nil {
			d.disable(e, err.Error())
		} else if err != nil {
			return err
		}
	}
	if err := d.start(ctx); err != nil {
		return err
	}
	return d.write(ctx, s.Sessions)
}

// add plans for one schedule. It returns a problem, and has then done nothing,
// if the schedule cannot run.
func (d *dispatch) add(ctx context.Context, e *entry) error {
	if e.State != Active && !e.asked && !e.has(plan.Waiting) {
		d.record(e, plan.Make(e.state(), d.now)) // only ends to note
		return nil
	}
	if err := e.parse(); err != nil {
		return err
	}
	env, err := d.openEnv(e)
	if err != nil {
		return err
	}
	key := e.placeKey()
	at, known := d.places[key]
	if !known {
		at.place, at.err = d.place(ctx, d.tx, e)
		d.places[key] = at
	}
	if at.err != nil {
		return at.err
	}

	state := e.state()
	state.Unavailable = at.unavailable != ""
	p := plan.Make(state, d.now)
	if e.HeldFor, e.Reason = nil, ""; p.Held {
		e.HeldFor, e.Reason = &key, at.unavailable
	}
	d.record(e, p)
	for _, run := range p.Runs {
		if run.Outcome == plan.Running {
			machine, _ := at.pool.Choose(d.given) // place has seen it give one
			d.given[machine.ID]++
			d.starts = append(d.starts, e.request(run, env, machine.ID))
		}
	}
	return nil
}

func (s *Service) openEnv(e *entry) (map[string]string, error) {
	env := map[string]string{}
	if e.Env == nil {
		return env, nil
	}
	if plain, err := s.Keys.Open(e.Env, e.envBinding()); err != nil || json.Unmarshal(plain, &env) != nil {
		return nil, api.Invalid("its environment cannot be opened; set it again")
	}
	return env, nil
}

func (e *entry) request(run plan.Run, env map[string]string, machineID string) sessions.Request {
	r := sessions.Request{New: e.Session, ID: e.runID(run), PersonID: e.PersonID, MachineID: machineID}
	if e.Missed == plan.MissedSkip { // its machine may have gone, unnoticed as yet
		r.StartWithin = plan.Grace
	}
	if r.Agent != "" && r.UntilIdle == nil { // or its first run would never end
		r.UntilIdle = new(true)
	}
	r.Env = maps.Clone(env)
	r.Env["REGENT_SCHEDULE"] = string(e.Name)
	r.Env["REGENT_SCHEDULED_AT"] = run.Slot.UTC().Format(time.RFC3339)
	r.Env["REGENT_SCHEDULE_ATTEMPT"] = strconv.Itoa(run.Attempt)
	return r
}

// start commits the sessions that were gathered. A run whose session is refused
// has failed, and stays open for the next plan to deal with as any failure.
func (d *dispatch) start(ctx context.Context) error {
	if len(d.starts) == 0 {
		return nil
	}
	refused, err := d.Sessions.Start(ctx, d.tx, d.starts...)
	for i, run := range d.runs {
		if problem := refused[run.ID]; problem != nil {
			d.runs[i].Outcome, d.runs[i].Reason = plan.Failed, problem.Detail
		}
	}
	return err
}

func (d *dispatch) disable(e *entry, reason string) {
	e.State, e.Reason, e.HeldFor = Disabled, reason, nil
	d.record(e, plan.Forgo(e.state(), d.now, reason))
	scheduleDisabled.Alert(d.tx, inbox.Notice{Key: e.ID, Subject: string(e.Name), PersonID: e.PersonID,
		Message: fmt.Sprintf("Schedule %[1]s is disabled: %[2]s. Then run `regent schedule resume %[1]s`.", e.Name, reason)})
	d.tx.Audit(authority.Entry{Actor: "scheduler", Action: "schedule.disable", Subject: string(e.Name)})
}
