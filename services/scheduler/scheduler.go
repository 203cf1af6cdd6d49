// Package scheduler starts a session for each slot of a schedule, once, through
// any failover, and accounts for every slot that does not run.
//
// Package calendar says when the slots are, and package plan what to do about
// them. Here one fenced transaction carries a plan out: it records the runs,
// commits their sessions as pending, and moves the schedule's cursor past their
// slots. So a successor finds either all of that or none, and from there on a
// session runs exactly once as any does. The clock only says when to look.
//
// A schedule that cannot be read, or whose person may no longer run it, is
// disabled, and holds back no other.
package scheduler

import (
	"embed"
	"net/http"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/sessions"
)

// Migrations holds the tables of schedules and of their runs.
//
//go:embed *.sql
var Migrations embed.FS

// Each alert's key is the schedule's ID.
const (
	runFailed        inbox.Kind = "run.failed"
	scheduleDisabled inbox.Kind = "schedule.disabled"
)

// Service serves schedules and, on the leader, keeps them.
type Service struct {
	DB       *authority.DB
	Keys     *cluster.Keyring
	Links    *machines.Links
	Sessions *sessions.Service

	changed cluster.Signal // there may be work sooner than the worker thinks
	settled cluster.Signal // schedules may have stopped waiting for a journal
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Read(api.Spec{Pattern: "GET /api/v1/schedules/preview", Summary: "List the times that an expression gives", Access: api.Viewer}, preview),
		api.Write("schedule.create", api.Spec{Pattern: "POST /api/v1/schedules", Summary: "Create a schedule", Access: api.Operator, Status: http.StatusCreated}, s.create),
		api.Read(api.Spec{Pattern: "GET /api/v1/schedules", Summary: "List schedules by name", Access: api.Viewer}, list),
		api.Read(api.Spec{Pattern: "GET /api/v1/schedules/{name}", Summary: "Show a schedule", Access: api.Viewer}, show),
		api.Write("schedule.edit", api.Spec{Pattern: "PATCH /api/v1/schedules/{name}", Summary: "Change a schedule", Access: api.Operator}, s.edit),
		api.Write("schedule.delete", api.Spec{Pattern: "DELETE /api/v1/schedules/{name}", Summary: "Delete a schedule and its history", Access: api.Operator}, s.delete),
		api.Write("schedule.pause", api.Spec{Pattern: "POST /api/v1/schedules/{name}/pause", Summary: "Pause a schedule", Access: api.Operator}, s.pause),
		api.Write("schedule.resume", api.Spec{Pattern: "POST /api/v1/schedules/{name}/resume", Summary: "Resume a paused or disabled schedule", Access: api.Operator}, s.resume),
		api.Write("schedule.rewind", api.Spec{Pattern: "POST /api/v1/schedules/{name}/rewind", Summary: "Give back the slots that a wrong clock used up", Access: api.Operator}, s.rewind),
		api.Write("schedule.run", api.Spec{Pattern: "POST /api/v1/schedules/{name}/runs", Summary: "Run a schedule now", Access: api.Operator, Status: http.StatusCreated}, s.runNow),
		api.Read(api.Spec{Pattern: "GET /api/v1/schedules/{name}/runs", Summary: "List what became of a schedule's slots, newest first", Access: api.Viewer}, history),
		api.Write("schedule.cancel", api.Spec{Pattern: "POST /api/v1/schedules/{name}/runs/{id}/cancel", Summary: "Cancel a run", Access: api.Operator}, s.cancel),
	}
}
