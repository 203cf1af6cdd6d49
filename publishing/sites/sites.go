// Package sites takes a port on a machine to an HTTPS hostname, and keeps it
// there through the loss of any main.
//
// People only store what they want. The leader derives every step from the
// database, so a successor goes on where it stopped:
//
//	requested -> dns -> certificate -> route -> probe -> live
//	requested -> denied
//	any       -> unpublishing -> gone
//
// A site has the target that is wanted and the one that is serving. Visitors
// move to a new one only once a probe has passed through it, so a change that
// fails leaves the old site as it was.
//
// Each main keeps a sealed copy of routes and certificates for its edge, and each
// broker its published ports, so both come back with no leader and no database.
package sites

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/publishing/edge"
	"github.com/regent/regent/services/machines"
)

// Migrations holds the tables of sites and edges.
//
//go:embed *.sql
var Migrations embed.FS

// Config is what the service stands on.
type Config struct {
	Node  *cluster.Node
	Links *machines.Links
	Edge  Listening
	Log   *slog.Logger
	// DashboardHost, if set, is a name that only the front door may have.
	DashboardHost string
	certificates.Config
}

// Service publishes sites, and serves them on this main.
type Service struct {
	config  Config
	db      *authority.DB
	ledger  *dns.Ledger
	renewer *certificates.Renewer
	edge    *edge.Edge
	mirror  *mirror
	changed cluster.Signal // something that the worker looks at
	// Of the leader's looks at the edges: who last failed to answer, and the
	// version that all were last brought to.
	silent atomic.Pointer[map[string]bool]
	spread atomic.Int64

	portLists atomic.Uint64 // numbers those that brokers are sent
}

// New returns the service, with this main's edge as it was when it stopped.
func New(config Config) *Service {
	s := &Service{config: config, db: config.DB, ledger: config.Ledger}
	s.renewer = certificates.NewRenewer(config.Config, s.wantedCertificates, s.changed.Notify)
	s.silent.Store(&map[string]bool{})
	s.startEdge()
	return s
}

// Workers returns what the leader runs for sites.
func (s *Service) Workers() []authority.Worker {
	return []authority.Worker{
		{Name: "sites", Every: time.Second, Pass: s.publish},
		{Name: "edges", Every: time.Second, Pass: s.watchEdges},
		s.renewer.Worker(),
	}
}

func (s *Service) wantedCertificates(ctx context.Context) (map[record.Name][]record.Name, error) {
	rows, err := authority.All[row](ctx, s.db, `SELECT * FROM sites WHERE wanted IS NOT NULL`)
	wanted := map[record.Name][]record.Name{}
	for _, r := range rows {
		for _, t := range []*Target{r.Wanted, cmp.Or(r.Serving, r.Wanted)} {
			if names := r.certificateNames(t); len(names) > len(wanted[names[0]]) {
				wanted[names[0]] = names
			}
		}
	}
	return wanted, err
}

// show adds what only the main that answers knows.
func (s *Service) show(ctx context.Context, q authority.Querier, rows ...row) ([]Site, error) {
	addresses, err := authority.Values[string](ctx, q, `SELECT unnest(addresses) FROM edges WHERE listed ORDER BY name`)
	port := ""
	if len(addresses) > 0 {
		first, _ := netip.ParseAddrPort(addresses[0])
		port = strings.TrimSuffix(fmt.Sprint(":", first.Port()), ":443")
	}
	sites := make([]Site, len(rows))
	for i, r := range rows {
		sites[i] = Site{
			Hostname: r.Hostname, URL: "https://" + string(r.Hostname) + port, Target: *cmp.Or(r.Wanted, r.Requested, &Target{}),
			State: r.State, Problem: r.Problem, NextAttempt: r.NextAttempt, Serving: r.Serving, Requested: r.Requested,
			ProbedAt: r.ProbedAt, CreatedAt: r.CreatedAt, Addresses: addresses,
		}
		if r.State == Live {
			sites[i].Problem = s.offline(*r.Wanted)
		}
	}
	return sites, err
}

func (s *Service) offline(t Target) (problem string) {
	if t.FrontDoor || s.config.Links.Get(t.MachineID) != nil {
		return ""
	}
	return fmt.Sprintf("machine %s is offline; the site goes on as soon as it is back", t.Machine)
}
