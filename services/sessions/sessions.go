// Package sessions runs commands on machines, each attempt exactly once.
//
// Creating a session only commits it as pending. The leader's supervisor sends
// what is outstanding to the broker, again after every failover or lost link,
// and the broker runs each (ID, attempt) once. A state changes by the broker's
// events, which are committed together with their offset, so none counts twice:
//
//	pending -> running -> exited | lost
//	pending -> failed | cancelled
//
// Where a restart policy applies, the event that ends one attempt makes the
// session pending again as the next. So silence never restarts anything: a
// session whose machine cannot be reached is shown as unknown, and left alone.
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
	ID      string   `json:"id"`
	Person  api.Name `json:"person"`
	Machine api.Name `json:"machine"`
	Project api.Name `json:"project,omitempty"`
	Command []string `json:"command"`
	Dir     string   `json:"dir,omitempty"`
	Worktree
	Coding

	Restart          api.Name `json:"restart" jsonschema:"enum=never,enum=on-failure,enum=always"`
	MaxRestarts      int      `json:"max_restarts,omitzero"`
	TimeLimitSeconds int      `json:"time_limit_seconds,omitzero"`
	GraceSeconds     int      `json:"grace_seconds"`

	State    link.State `json:"state" jsonschema:"enum=pending,enum=running,enum=unknown,enum=exited,enum=failed,enum=cancelled,enum=lost"`
	Attempt  int        `json:"attempt"`
	ExitCode *int32     `json:"exit_code" jsonschema:"nullable"`
	// LastExitCode is the previous attempt's, until the session ends.
	LastExitCode    *int32     `json:"last_exit_code,omitempty"`
	Error           string     `json:"error,omitempty"`
	CreatedAt       time.Time  `json:"created_at"`
	StartedAt       *time.Time `json:"started_at,omitempty"` // of its first attempt
	RestartAt       *time.Time `json:"restart_at,omitempty"`
	StopRequestedAt *time.Time `json:"stop_requested_at,omitempty"`
	EndedAt         *time.Time `json:"ended_at,omitempty"`
	ArchivedAt      *time.Time `json:"archived_at,omitempty"`

	PersonID  string `json:"-"`
	MachineID string `json:"-"`
	Serial    int64  `json:"-"`
	ShortRuns int    `json:"-"`
	Away      bool   `json:"-"` // what it is doing depends on its machine
}

const (
	// away is true of a session that may be running.
	away = `(s.state = 'running' OR s.state = 'pending' AND s.sent_in IS NOT NULL)`
	// onRevoked is true of a session whose machine will never be heard from again.
	onRevoked = `s.machine_id IN (SELECT id FROM machines WHERE revoked_at IS NOT NULL)`
	// columns reads a Session from a row named s.
	columns = `s.id, (SELECT name FROM people WHERE id = s.person_id) AS person, (SELECT name FROM machines WHERE id = s.machine_id) AS machine,
		coalesce(s.project, '') AS project, s.command, s.dir, s.restart, s.max_restarts, s.time_limit_seconds, s.grace_seconds, s.state, s.attempt,
		CASE WHEN s.ended_at IS NOT NULL THEN s.exit_code END AS exit_code, CASE WHEN s.ended_at IS NULL THEN s.exit_code END AS last_exit_code,
		s.error, s.created_at, s.started_at, s.restart_at, s.stop_requested_at, s.ended_at, s.archived_at,
		s.repository, s.base, CASE WHEN s.repository = '' THEN '' ELSE '` + branchPrefix + `' || s.id END AS branch, s.worktree_kept,
		s.agent, s.prompt, s.until_idle, s.answer_within_seconds, s.agent_state, s.doing, s.conversation,
		s.person_id, s.machine_id, s.serial, s.short_runs, ` + away + ` AS away`
)

type ref struct {
	ID api.Name `param:"id" json:"-"`
}

// Service serves sessions and, on the leader, supervises them.
type Service struct {
	DB    *authority.DB
	Keys  *cluster.Keyring
	Links *machines.Links
	Log   *slog.Logger
	// Since is when this main began to accept links.
	Since time.Time
	// OnStart hears of a session's first start, and OnEnd of its final state.
	OnStart, OnEnd []Hook
	// OnNotes hears what agents report, and OnAgentEnd of each of their attempts that ends.
	OnNotes    func(context.Context, *authority.Tx, []Noted) error
	OnAgentEnd []Hook

	desks    sync.Map // machine ID to *desk
	backoffs cluster.Signal
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Write("session.create", api.Spec{Pattern: "POST /api/v1/sessions", Summary: "Start a session", Access: api.Operator, Status: http.StatusCreated}, s.create),
		api.Read(api.Spec{Pattern: "GET /api/v1/sessions", Summary: "List sessions, newest first", Access: api.Viewer}, s.list),
		api.Read(api.Spec{Pattern: "GET /api/v1/session-counts", Summary: "Count the sessions that have yet to end", Access: api.Viewer}, s.counts),
		api.Read(api.Spec{Pattern: "GET /api/v1/sessions/{id}", Summary: "Show a session", Access: api.Viewer}, s.show),
		api.Read(api.Spec{Pattern: "GET /api/v1/sessions/{id}/output", Summary: "Read a session's output", Access: api.Viewer}, s.output),
		api.Read(api.Spec{Pattern: "GET /api/v1/sessions/{id}/changes", Summary: "Compare a session's worktree with its merge base", Access: api.Viewer}, s.changes),
		api.Write("session.resume", api.Spec{Pattern: "POST /api/v1/sessions/{id}/resume", Summary: "Resume the conversation of an agent that has ended", Access: api.Operator}, s.resume),
		api.Write("session.stop", api.Spec{Pattern: "POST /api/v1/sessions/{id}/stop", Summary: "Ask a session to end", Access: api.Operator}, s.stop),
		api.Write("session.archive", api.Spec{Pattern: "POST /api/v1/sessions/{id}/archive", Summary: "Archive an ended session, and delete its output", Access: api.Operator}, s.archive),
	}
}
