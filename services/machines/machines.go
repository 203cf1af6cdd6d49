// Package machines enrols the computers that run sessions, and holds this
// main's links to their brokers.
package machines

import (
	"context"
	"embed"
	"net/http"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// Migrations holds the table of machines.
//
//go:embed *.sql
var Migrations embed.FS

// Machine is a computer that runs sessions.
type Machine struct {
	ID           string     `json:"id"`
	Name         api.Name   `json:"name"`
	Online       bool       `json:"online"` // linked to the main that answered
	EnrolledAt   time.Time  `json:"enrolled_at"`
	OfflineSince *time.Time `json:"offline_since,omitempty"`
	RevokedAt    *time.Time `json:"revoked_at,omitempty"`
	Drained      bool       `json:"drained"`
}

// Service serves machines and their links.
type Service struct {
	Node  *cluster.Node
	DB    *authority.DB
	Links *Links
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Write("machine.invite", api.Spec{Pattern: "POST /api/v1/machines/invitations", Summary: "Invite a machine", Access: api.Owner, Sensitive: true, Status: http.StatusCreated}, s.invite),
		api.Write("machine.enroll", api.Spec{Pattern: "POST /api/v1/machines", Summary: "Enrol as a machine, with an invitation", Access: api.Public, Status: http.StatusCreated}, s.enroll),
		api.Read(api.Spec{Pattern: "GET /api/v1/machines", Summary: "List machines by name", Access: api.Viewer}, s.list),
		api.Raw(api.Spec{Pattern: "GET " + link.Path, Summary: "Open a broker's link", Access: api.Machine, Status: http.StatusSwitchingProtocols}, s.link),
	}
}

func (s *Service) list(ctx context.Context, c *api.Call, page api.Page) (api.List[Machine], error) {
	rows, err := authority.All[Machine](ctx, c.DB, `SELECT id, name, enrolled_at FROM machines WHERE name > $1 ORDER BY name LIMIT $2`, page.Cursor, page.Fetch())
	for i, m := range rows {
		rows[i].Online = s.Links.Get(m.ID) != nil
	}
	return api.NewList(rows, page, func(m Machine) string { return string(m.Name) }), err
}
