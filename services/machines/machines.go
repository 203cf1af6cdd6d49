// Package machines knows the computers that run sessions: which may link, which
// are there, and which gets the next session.
//
// Every main holds its own links, and admits them from its own copy of the roll
// of keys, which needs no database. Only the leader writes: its workers renew
// certificates, and record when a machine comes and goes.
package machines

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
)

// Migrations holds the table of machines.
//
//go:embed *.sql
var Migrations embed.FS

// Machine is a computer that runs sessions.
type Machine struct {
	ID           string       `json:"id"`
	Name         api.Name     `json:"name"`
	Online       bool         `json:"online"` // linked to the main that answered
	OfflineSince *time.Time   `json:"offline_since,omitempty"`
	Vitals       *link.Vitals `json:"vitals,omitempty"`
	Delay        *float64     `json:"delay_ms,omitempty"`       // a round trip to that main
	ClockAhead   *float64     `json:"clock_ahead_ms,omitempty"` // of that main's, less its last report's journey
	Problem      string       `json:"problem,omitempty"`        // why its broker cannot link to that main

	Labels            Labels   `json:"labels"`
	Drained           bool     `json:"drained"`
	Downtime          Downtime `json:"downtime"`
	Away              bool     `json:"away"` // planned downtime, until it is next seen
	AlertAfterSeconds int      `json:"alert_after_seconds"`

	KeyID      string     `json:"key_id"`
	ExpiresAt  time.Time  `json:"expires_at"` // of its certificate
	EnrolledAt time.Time  `json:"enrolled_at"`
	RevokedAt  *time.Time `json:"revoked_at,omitempty"`
}

const columns = `id, name, offline_since, vitals, labels, drained, downtime, away, alert_after_seconds, key_id, expires_at, enrolled_at, revoked_at`

type ref struct {
	Name api.Name `param:"name" json:"-"`
}

// Service serves machines and their links.
type Service struct {
	node  *cluster.Node
	links *Links
	log   *slog.Logger
	roll  *roll
	renew authority.Bell

	mismatches sync.Map // machine ID to why its broker cannot link
}

// New returns a service that admits the machines this main knew when it last ran.
func New(node *cluster.Node, db *authority.DB, links *Links, log *slog.Logger) (*Service, error) {
	roll, err := newRoll(node, db, links, log)
	return &Service{node: node, links: links, log: log, roll: roll, renew: authority.NewBell()}, err
}

// Watch keeps this main's roll up to date until ctx ends. Every main runs it.
func (s *Service) Watch(ctx context.Context) { s.roll.watch(ctx) }

// Workers returns what the leader runs for machines.
func (s *Service) Workers() []authority.Worker {
	return []authority.Worker{
		{Name: "identity", Every: renewEvery, Wake: s.renew, Pass: s.renewAll},
		{Name: "presence", Every: presenceEvery, Pass: s.keepPresence},
	}
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Write("machine.invite", api.Spec{Pattern: "POST /api/v1/machines/invitations", Summary: "Invite a machine", Access: api.Owner, Sensitive: true, Status: http.StatusCreated}, s.invite),
		api.Write("machine.enroll", api.Spec{Pattern: "POST /api/v1/machines", Summary: "Enrol as a machine, with an invitation", Access: api.Public, Status: http.StatusCreated}, s.enroll),
		api.Read(api.Spec{Pattern: "GET /api/v1/machines", Summary: "List machines by name", Access: api.Viewer}, s.list),
		api.Read(api.Spec{Pattern: "GET /api/v1/machine-counts", Summary: "Count machines, and those that are online", Access: api.Viewer}, s.counts),
		api.Read(api.Spec{Pattern: "GET /api/v1/machines/{name}", Summary: "Show a machine", Access: api.Viewer}, s.show),
		api.Write("machine.update", api.Spec{Pattern: "PATCH /api/v1/machines/{name}", Summary: "Label or drain a machine, or plan its downtime", Access: api.Owner}, s.update),
		api.Write("machine.renew", api.Spec{Pattern: "POST /api/v1/machines/{name}/renew", Summary: "Replace a machine's key now", Access: api.Owner}, s.renewNow),
		api.Write("machine.revoke", api.Spec{Pattern: "POST /api/v1/machines/{name}/revoke", Summary: "Shut a machine out for good", Access: api.Owner, Sensitive: true}, s.revoke),
		api.Write("machine.return", api.Spec{Pattern: "POST " + link.ReturnsPath, Summary: "Ask to return, as an expired machine", Access: api.Public}, s.askToReturn),
		api.Read(api.Spec{Pattern: "GET " + link.ReturnsPath + "/{key}", Summary: "See whether an expired machine may return", Access: api.Public}, showReturn),
		api.Read(api.Spec{Pattern: "GET /api/v1/signpost", Summary: "Get the token that points brokers at this cluster", Access: api.Owner}, s.signpost),
		api.Write("machine.repoint", api.Spec{Pattern: "POST /api/v1/repoints", Summary: "Learn the mains and their CA, as a known machine", Access: api.Public}, s.repoint),
		api.Read(api.Spec{Pattern: "GET " + link.SelfPath, Summary: "Try a machine's certificate", Access: api.Machine}, self),
		api.Raw(api.Spec{Pattern: "GET " + link.Path, Summary: "Open a broker's link", Access: api.Machine, Status: http.StatusSwitchingProtocols}, s.link),
	}
}

func (s *Service) list(ctx context.Context, c *api.Call, in api.Search) (api.List[Machine], error) {
	rows, err := authority.All[Machine](ctx, c.DB, `SELECT `+columns+` FROM machines WHERE name > $1 AND strpos(name, $3) > 0 ORDER BY name LIMIT $2`, in.Cursor, in.Fetch(), in.Contains)
	for i, m := range rows {
		rows[i] = s.live(m)
	}
	return api.NewList(rows, in.Page, func(m Machine) string { return string(m.Name) }), err
}

func (s *Service) show(ctx context.Context, c *api.Call, in ref) (Machine, error) {
	m, err := authority.One[Machine](ctx, c.DB, `SELECT `+columns+` FROM machines WHERE name = $1`, in.Name)
	return s.live(m), api.IfMissing(err, api.NotFound("no machine is named %.64q; `regent machine list` shows them", in.Name))
}

// live adds what this main's own link shows.
func (s *Service) live(m Machine) Machine {
	if why, ok := s.mismatches.Load(m.ID); ok {
		m.Problem = why.(string)
	}
	if l := s.links.Get(m.ID); l != nil {
		m.Online, m.OfflineSince, m.Delay, m.ClockAhead = true, nil, l.delay.Load(), l.ahead.Load()
		if vitals := l.vitals.Load(); vitals != nil {
			m.Vitals = vitals
		}
	}
	return m
}
