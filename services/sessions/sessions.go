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

	PersonID  string `json:"-"`
	MachineID string `json:"-"`
	Serial    int64  `json:"-"`
}

// columns reads a Session from a row named s.
const columns = `s.id, (SELECT name FROM machines WHERE id = s.machine_id) AS machine, coalesce(s.project, '') AS project,
	s.command, s.dir, s.state, s.exit_code, s.error, s.created_at, s.started_at, s.stop_requested_at, s.ended_at, s.person_id, s.machine_id, s.serial`

type ref struct {
	ID api.Name `param:"id" json:"-"`
}

// Service serves sessions and, on the leader, supervises them.
type Service struct {
	DB    *authority.DB
	Keys  *cluster.Keyring
	Links *machines.Links
	Log   *slog.Logger
	// OnStart hears of a session's first start, and OnEnd of its final state.
	OnStart, OnEnd []Hook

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

func show(ctx context.Context, c *api.Call, in ref) (Session, error) {
	session, err := authority.One[Session](ctx, c.DB, `SELECT `+columns+` FROM sessions s WHERE id = $1`, in.ID)
	return session, api.IfMissing(err, noSuchSession(in.ID))
}

func noSuchSession(id api.Name) *api.Problem {
	return api.NotFound("no session has the ID %.64q; `regent session list` shows them", id)
}
