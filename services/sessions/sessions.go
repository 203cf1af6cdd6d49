// Package sessions runs commands on machines, each exactly once.
//
// Creating a session only commits it as pending. The leader's supervisor sends
// what is outstanding to the broker, again after every failover or lost link,
// and the broker runs each ID once. A state changes only by the broker's events,
// which are committed together with their offset, so none counts twice:
//
//	pending -> running -> exited | lost
//	pending -> failed | cancelled
package sessions

import (
	"context"
	"embed"
	"encoding/json"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
)

// Migrations holds the tables of sessions and of spool offsets.
//
//go:embed *.sql
var Migrations embed.FS

// Session is a command on a machine.
type Session struct {
	ID              string     `json:"id"`
	Machine         api.Name   `json:"machine"`
	Project         api.Name   `json:"project,omitempty"`
	Command         []string   `json:"command"`
	Dir             string     `json:"dir,omitempty"`
	State           link.State `json:"state" jsonschema:"enum=pending,enum=running,enum=exited,enum=failed,enum=cancelled,enum=lost"`
	ExitCode        *int32     `json:"exit_code" jsonschema:"nullable"`
	Error           string     `json:"error,omitempty"`
	CreatedAt       time.Time  `json:"created_at"`
	StartedAt       *time.Time `json:"started_at,omitempty"`
	StopRequestedAt *time.Time `json:"stop_requested_at,omitempty"`
	EndedAt         *time.Time `json:"ended_at,omitempty"`

	MachineID string `json:"-"`
	Serial    int64  `json:"-"`
}

// columns reads a Session from a row named s.
const columns = `s.id, (SELECT name FROM machines WHERE id = s.machine_id) AS machine, coalesce(s.project, '') AS project,
	s.command, s.dir, s.state, s.exit_code, s.error, s.created_at, s.started_at, s.stop_requested_at, s.ended_at, s.machine_id, s.serial`

// New is a request for a session.
type New struct {
	Machine api.Name          `json:"machine,omitempty" validate:"omitempty,name"`
	Project api.Name          `json:"project,omitempty" validate:"omitempty,name"`
	Command []string          `json:"command" validate:"required,min=1,max=4096"`
	Dir     string            `json:"dir,omitempty" validate:"max=4096"`
	Env     map[string]string `json:"env,omitempty" validate:"max=1024,dive,keys,variable,endkeys"`
}

type ref struct {
	ID api.Name `param:"id" json:"-"`
}

// Service serves sessions and, on the leader, supervises them.
type Service struct {
	DB    *authority.DB
	Keys  *cluster.Keyring
	Links *machines.Links
	Log   *slog.Logger

	wakers sync.Map // machine ID to the *cluster.Signal of its dispatcher
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Write("session.create", api.Spec{Pattern: "POST /api/v1/sessions", Summary: "Start a session", Access: api.Owner, Status: http.StatusCreated}, s.create),
		api.Read(api.Spec{Pattern: "GET /api/v1/sessions", Summary: "List sessions, newest first", Access: api.Owner}, list),
		api.Read(api.Spec{Pattern: "GET /api/v1/sessions/{id}", Summary: "Show a session", Access: api.Owner}, show),
		api.Read(api.Spec{Pattern: "GET /api/v1/sessions/{id}/output", Summary: "Read a session's output", Access: api.Owner}, s.output),
		api.Write("session.stop", api.Spec{Pattern: "POST /api/v1/sessions/{id}/stop", Summary: "Ask a session to end", Access: api.Owner}, s.stop),
	}
}

func (s *Service) create(ctx context.Context, c *api.Change, in New) (Session, error) {
	c.Subject = api.NewID()
	return s.Start(ctx, c.Tx, c.Subject, in)
}

// Start records a session under the given ID, to be launched once tx commits.
func (s *Service) Start(ctx context.Context, tx *authority.Tx, id string, in New) (Session, error) {
	if in.Command[0] == "" {
		return Session{}, api.Invalid("command must start with a program")
	}
	env, err := s.sealEnv(id, in.Env)
	if err != nil {
		return Session{}, err
	}
	machine, err := machines.Choose(ctx, tx, s.Links, machines.Want{Name: in.Machine})
	if err != nil {
		return Session{}, err
	}
	tx.Wake(s.waker(machine.ID).Notify)
	tx.Refuse("sessions_project_fkey", api.Invalid("no project is named %[1]s; make it with `regent project create %[1]s`", in.Project))
	return authority.One[Session](ctx, tx, `INSERT INTO sessions AS s (id, machine_id, project, command, dir, env)
		VALUES ($1, $2, nullif($3, ''), $4, $5, $6) RETURNING `+columns, id, machine.ID, in.Project, in.Command, in.Dir, env)
}

func show(ctx context.Context, c *api.Call, in ref) (Session, error) {
	session, err := authority.One[Session](ctx, c.DB, `SELECT `+columns+` FROM sessions s WHERE id = $1`, in.ID)
	return session, api.IfMissing(err, noSuchSession(in.ID))
}

func (s *Service) stop(ctx context.Context, c *api.Change, in ref) (Session, error) {
	session, err := authority.One[Session](ctx, c.Tx, `UPDATE sessions s
		SET stop_requested_at = coalesce(stop_requested_at, CASE WHEN ended_at IS NULL THEN now() END), sent_in = NULL
		WHERE id = $1 RETURNING `+columns, in.ID)
	if err != nil {
		return Session{}, api.IfMissing(err, noSuchSession(in.ID))
	}
	c.Subject = session.ID
	c.Tx.Wake(s.waker(session.MachineID).Notify)
	return session, nil
}

func noSuchSession(id api.Name) *api.Problem {
	return api.NotFound("no session has the ID %.64q; `regent session list` shows them", id)
}

func (s *Service) sealEnv(id string, env map[string]string) ([]byte, error) {
	if len(env) == 0 {
		return nil, nil
	}
	plain, err := json.Marshal(env)
	if err != nil {
		return nil, err
	}
	return s.Keys.Seal(plain, "sessions.env "+id)
}

func (s *Service) openEnv(id string, sealed []byte) (env map[string]string, err error) {
	if sealed == nil {
		return nil, nil
	}
	plain, err := s.Keys.Open(sealed, "sessions.env "+id)
	if err == nil {
		err = json.Unmarshal(plain, &env)
	}
	return env, err
}
