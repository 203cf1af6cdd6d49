package sites

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/regent/regent/authority"
)

const (
	// probeTimeout allows for a dev server that builds its first page on demand.
	// The build goes on if a probe gives up, so a later one passes.
	probeTimeout = 5 * time.Second
	// probeBatch run at once, so a pass takes as long as its slowest probe.
	probeBatch = 64
	// A probe is repeated often while someone may be starting their server, and
	// after patientAttempts of those, seldom.
	firstRetry, eagerRetry, patientRetry = 250 * time.Millisecond, 4 * time.Second, time.Minute
	patientAttempts                      = 100
)

// route brings the edges up to date for the sites that wait for that, and then
// probes those that are due.
func (p *pass) route(ctx context.Context, records records) error {
	var leaving, due []*site
	for _, s := range p.sites {
		switch {
		case s.Wanted == nil && s.Recorded:
			leaving = append(leaving, s)
		case s.State != Route && s.State != Probe:
		case p.offline(*s.Wanted) != "":
			s.reach(Route, p.offline(*s.Wanted), nil)
		case s.NextAttempt != nil && s.NextAttempt.After(time.Now()):
			p.dueAt(*s.NextAttempt)
		case len(due) < probeBatch:
			due = append(due, s)
		default:
			p.dueAt(time.Now())
		}
	}
	if len(leaving)+len(due) == 0 {
		return nil
	}
	edges, err := p.spreadRoutes(ctx)
	if err != nil {
		return err
	}
	p.dueAt(time.Now())
	for _, s := range leaving {
		s.Recorded = false
	}
	roots, err := p.issuers(ctx)
	if err != nil {
		return err
	}
	var probing sync.WaitGroup
	for _, s := range due {
		probing.Go(func() { p.probe(ctx, &s.row, records, edges, roots) })
	}
	probing.Wait()
	return ctx.Err()
}

func (p *pass) probe(ctx context.Context, r *row, records records, edges []string, roots *x509.CertPool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if len(edges) == 0 {
		r.fail(Route, errors.New("no main's edge has loaded the route; `regent cluster status` says more"))
		return
	}
	if r.ProbedAt == nil { // else its name has resolved before
		for _, key := range records.needs[r.Hostname] {
			if err := p.config.Nameservers.AwaitServed(ctx, records.held[key]); err != nil {
				r.fail(Probe, err)
				return
			}
		}
	}
	var first error
	for _, address := range edges {
		err := p.edge.Probe(ctx, address, string(r.Hostname), roots)
		if err == nil {
			r.pass()
			return
		}
		first = cmp.Or(first, err)
	}
	r.fail(Probe, fmt.Errorf("%s: %w", r.Wanted.Place(), first))
}

// pass makes a site live, or first moves its visitors to where the probe went.
func (r *row) pass() {
	r.Attempts, r.ProbedAt = 0, new(time.Now())
	if r.Serving.SamePlace(r.Wanted.Target) {
		r.reach(Live, "", nil)
	} else {
		r.reach(Probe, "", nil)
	}
	r.Serving = r.Wanted
}

func (r *row) fail(state State, why error) {
	wait := min(firstRetry<<min(r.Attempts, 8), eagerRetry)
	if r.Attempts++; r.Attempts > patientAttempts {
		wait = patientRetry
	}
	r.reach(state, authority.Storable(why.Error(), 1000), new(time.Now().Add(wait)))
}

// issuers trusts the stored chains, since a private or staging CA's root is in
// no system's store.
func (p *pass) issuers(ctx context.Context) (*x509.CertPool, error) {
	chains, err := authority.Values[[]byte](ctx, p.db, `SELECT chain FROM certificates WHERE chain IS NOT NULL`)
	roots := x509.NewCertPool()
	for _, chain := range chains {
		roots.AppendCertsFromPEM(chain)
	}
	return roots, err
}
