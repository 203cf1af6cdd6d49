package sessions

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/projects"
)

const defaultGraceSeconds = 10

// TooLate is the error of a session that was not started within its time.
const TooLate = "it did not reach its machine in time"

// New is a request for a session.
type New struct {
	Machine api.Name          `json:"machine,omitempty" validate:"omitempty,name"`
	Labels  machines.Labels   `json:"labels,omitempty" validate:"max=32,dive,keys,name,endkeys,name"`
	Project api.Name          `json:"project,omitempty" validate:"omitempty,name"`
	Command []string          `json:"command,omitempty" validate:"omitnil,min=1,max=4096"`
	Dir     string            `json:"dir,omitempty" validate:"max=4096"`
	Env     map[string]string `json:"env,omitempty" validate:"max=1024,dive,keys,variable,endkeys"`
	// Worktree gives it a checkout of its project's repository. An agent gets one
	// by default, if there is a repository and no Dir.
	Worktree *bool `json:"worktree,omitempty"`
	NewAgent

	Restart          api.Name `json:"restart,omitempty" validate:"omitempty,oneof=never on-failure always"`
	MaxRestarts      int      `json:"max_restarts,omitempty" validate:"min=0,max=1000000"`
	TimeLimitSeconds int      `json:"time_limit_seconds,omitempty" validate:"min=0,max=315360000"` // over all attempts
	GraceSeconds     *int     `json:"grace_seconds,omitempty" validate:"omitempty,min=0,max=3600"`
}

// Check refuses what the fields' tags let through.
func (n New) Check() error {
	if err := cmp.Or(n.checkAgent(), n.checkWorktree()); err != nil || n.Agent != "" {
		return err
	}
	if len(n.Command) == 0 || n.Command[0] == "" {
		return api.Invalid("command is required, and must start with a program; or give agent instead")
	}
	if n.MaxRestarts > 0 && cmp.Or(n.Restart, Never) == Never {
		return api.Invalid("max_restarts needs restart to be on-failure or always")
	}
	return nil
}

// Request is a session to start under a given ID.
type Request struct {
	New
	ID        string // 1 to 64 lower-case letters and digits
	PersonID  string // whose it is; the caller has checked that they may start it
	MachineID string // if the caller has chosen the machine already
	// StartWithin, if set, fails it with TooLate unless it reaches its machine that soon.
	StartWithin time.Duration

	hurried bool // it may be sent before dispatch has marked it
}

// row is a new session as the table holds it.
type row struct {
	New
	ID         string  `json:"id"`
	PersonID   string  `json:"person_id"`
	MachineID  string  `json:"machine_id"`
	SealedEnv  []byte  `json:"sealed_env"`
	Hurried    bool    `json:"hurried"`
	Within     float64 `json:"within,omitzero"` // seconds
	Repository string  `json:"repository"`
	Base       string  `json:"base"`
}

// Start records sessions, to be launched once tx commits. An ID that exists is
// left as it is. A request that is refused does not hold the others back, and
// is returned under its ID. It takes one statement, and one query for each
// different machine and project and for each request by labels.
func (s *Service) Start(ctx context.Context, tx *authority.Tx, requests ...Request) (refused map[string]*api.Problem, _ error) {
	refused = map[string]*api.Problem{}
	rows, known := []row{}, lookups{tx: tx, links: s.Links, machines: map[api.Name]string{}, projects: map[api.Name]bool{"": true}, repositories: map[[2]string]projects.Repository{}}
	for _, r := range requests {
		if r.MachineID == "" && len(r.Labels) > 0 && len(rows) > 0 { // they count towards which machine is least busy
			insert(tx, rows)
			rows = []row{}
		}
		machineID, err := known.place(ctx, r)
		var checkout projects.Repository
		if err == nil {
			checkout, err = known.checkout(ctx, &r.New, machineID)
		}
		if problem, ok := errors.AsType[*api.Problem](err); ok {
			refused[r.ID] = problem
			continue
		} else if err != nil {
			return nil, err
		}
		sealed, err := s.sealEnv(r.ID, r.Env)
		if err != nil {
			return nil, err
		}
		r.New = r.asCommand()
		r.Env, r.Restart, r.GraceSeconds = nil, cmp.Or(r.Restart, Never), cmp.Or(r.GraceSeconds, new(defaultGraceSeconds))
		rows = append(rows, row{r.New, r.ID, r.PersonID, machineID, sealed, r.hurried, r.StartWithin.Seconds(), checkout.Path, checkout.Base})
		s.wake(tx, machineID)
	}
	insert(tx, rows)
	return refused, nil
}

func insert(tx *authority.Tx, rows []row) {
	tx.Queue(`INSERT INTO sessions (id, person_id, machine_id, project, command, dir, env, restart, max_restarts, time_limit_seconds, grace_seconds, sent_in, start_by,
			repository, base, agent, prompt, until_idle, answer_within_seconds)
		SELECT id, person_id, machine_id, project, command, coalesce(dir, ''), decode(sealed_env, 'base64'),
			restart, coalesce(max_restarts, 0), coalesce(time_limit_seconds, 0), grace_seconds, CASE WHEN hurried THEN '' END,
			now() + make_interval(secs => within),
			repository, base, coalesce(agent, ''), coalesce(prompt, ''), until_idle IS TRUE, coalesce(answer_within_seconds, 0)
		FROM json_to_recordset($1) AS r (id text, person_id text, machine_id text, project text, command text[], dir text, sealed_env text,
			restart text, max_restarts integer, time_limit_seconds integer, grace_seconds integer, hurried boolean, within float,
			repository text, base text, agent text, prompt text, until_idle boolean, answer_within_seconds integer)
		ON CONFLICT (id) DO NOTHING`, rows)
}

// lookups spares a batch from asking the same thing twice.
type lookups struct {
	tx           *authority.Tx
	links        *machines.Links
	machines     map[api.Name]string
	projects     map[api.Name]bool
	repositories map[[2]string]projects.Repository // by project and machine ID
}

// place checks a request, and returns the ID of its machine.
func (l lookups) place(ctx context.Context, r Request) (string, error) {
	if err := r.Check(); err != nil {
		return "", err
	}
	if !l.projects[r.Project] {
		if _, err := authority.Value[bool](ctx, l.tx, `SELECT true FROM projects WHERE name = $1 FOR KEY SHARE`, r.Project); err != nil {
			return "", api.IfMissing(err, api.Invalid("no project is named %[1]s; make it with `regent project create %[1]s`", r.Project))
		}
		l.projects[r.Project] = true
	}
	if r.MachineID != "" {
		return r.MachineID, nil
	}
	if id, ok := l.machines[r.Machine]; ok && len(r.Labels) == 0 {
		return id, nil
	}
	machine, err := machines.Choose(ctx, l.tx, l.links, machines.Want{Name: r.Machine, Labels: r.Labels, PersonID: r.PersonID})
	if err == nil && len(r.Labels) == 0 {
		l.machines[r.Machine] = machine.ID
	}
	return machine.ID, err
}
