// Package mains is the API of the cluster itself: its health, and who is in it
// and leads it.
//
// Membership lives in Raft, outside any transaction. So each change here first
// commits its intent to the audit log, and is safe to repeat.
package mains

import (
	"context"
	"net/http"
	"time"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// electionWait keeps a failover from being reported as an outage.
const electionWait = 300 * time.Millisecond

// Service serves one main's view of its cluster.
type Service struct {
	Node *cluster.Node
	// PrivateDatabase is set when no other main could reach this one's database.
	PrivateDatabase bool
	Database        func() cluster.Database
}

// Health is the reply to a health check that passed.
type Health struct {
	Status string `json:"status"`
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Read(api.Spec{Pattern: "GET /healthz", Summary: "Answer while the process is alive", Access: api.Public}, alive),
		api.Read(api.Spec{Pattern: "GET /readyz", Summary: "Answer 200 only on a leader that can write", Access: api.Public}, s.ready),
		api.Read(api.Spec{Pattern: "GET /api/v1/cluster", Summary: "Show the cluster as this main sees it", Access: api.Diagnostic}, s.status),
		api.Write("cluster.invite", api.Spec{Pattern: "POST /api/v1/cluster/invitations", Summary: "Invite a main", Access: api.Owner, Sensitive: true, Status: http.StatusCreated}, s.invite),
		api.Write("cluster.join", api.Spec{Pattern: "POST /api/v1/cluster/mains", Summary: "Join as a main, with an invitation", Access: api.Public, Status: http.StatusCreated}, s.join),
		api.Write("cluster.remove", api.Spec{Pattern: "DELETE /api/v1/cluster/mains/{main}", Summary: "Remove a main for good", Access: api.Owner, Sensitive: true}, s.remove),
		api.Write("cluster.handover", api.Spec{Pattern: "POST /api/v1/cluster/handover", Summary: "Pass leadership to another main", Access: api.Owner}, s.handOver),
	}
}

// Host is the guard for api.Host.
func (s *Service) Host(r *http.Request) (api.Caller, error) {
	id, isMain := cluster.Holder(r.TLS, cluster.RoleMain)
	m, listed := s.Node.Roster().Find(id)
	if !isMain || !listed {
		return api.Caller{}, api.Unauthorized("this needs a main's own key; run the command on its host, with --data-dir")
	}
	return api.Caller{ID: "main " + m.ID, Name: "main " + m.Name}, nil
}

func alive(context.Context, *api.Call, api.None) (Health, error) { return Health{"alive"}, nil }

func (s *Service) ready(context.Context, *api.Call, api.None) (Health, error) {
	if leader, ok := s.Node.Leader(); !ok || leader.ID != s.Node.Self().ID {
		return Health{}, api.Errorf(http.StatusServiceUnavailable, "this main does not take writes")
	}
	return Health{"ready"}, nil
}

func (s *Service) status(ctx context.Context, _ *api.Call, _ api.None) (cluster.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, electionWait)
	defer cancel()
	_, _ = s.Node.AwaitLeader(ctx) // with none, the status says why
	status := s.Node.Status()
	status.Database = s.Database()
	return status, nil
}
