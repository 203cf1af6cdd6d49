package sites

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/people"
)

const (
	// Request is the approval that an owner gives to someone else's site.
	Request inbox.Kind = "site.request"
	// maxSites is what one pass of the worker reads in well under a second.
	maxSites = 20000
)

func (s *Service) create(ctx context.Context, c *api.Change, in NewSite) (Site, error) {
	hostname, err := ParseHostname(in.Hostname)
	if err != nil {
		return Site{}, err
	}
	c.Subject = string(hostname)
	if err := s.checkReserved(hostname, in.FrontDoor); err != nil {
		return Site{}, err
	}
	c.Tx.Queue(`SELECT pg_advisory_xact_lock(hashtext('sites'), hashtext($1))`, hostname)
	r, err := authority.One[row](ctx, c.Tx, `SELECT * FROM sites WHERE hostname = $1 FOR UPDATE`, hostname)
	switch {
	case errors.Is(err, authority.ErrNoRows):
		if count, err := authority.Value[int](ctx, c.Tx, `SELECT count(*) FROM sites`); err != nil {
			return Site{}, err
		} else if count >= maxSites {
			return Site{}, api.Conflict("a cluster has at most %d sites; unpublish some", maxSites)
		}
	case err != nil:
		return Site{}, err
	case r.Wanted != nil && r.Wanted.FrontDoor:
		return Site{}, api.Conflict("%s is reserved: it is Regent's front door", hostname)
	case r.Wanted != nil || r.Requested != nil && !c.Caller.Controls(r.PersonID):
		return Site{}, api.Conflict("%s is a site already; `regent site retarget` changes one", hostname)
	}
	r.Hostname = hostname
	return s.change(ctx, c, r, in.Spec)
}

// Publish makes the site that an agent asked for, as if the caller had. It never
// replaces one.
func (s *Service) Publish(ctx context.Context, c *api.Change, machine api.Name, p link.Publication) error {
	answered := c.Subject
	_, err := s.create(ctx, c, NewSite{Hostname: p.Hostname, Spec: Spec{Machine: machine, Port: int(p.Port), Public: p.Public}})
	c.Tx.Audit(c.Entry("site.publish"))
	c.Subject = answered
	return err
}

// checkReserved keeps a site from standing in for Regent itself.
func (s *Service) checkReserved(hostname record.Name, frontDoor bool) error {
	own := slices.Contains(strings.Split(string(hostname), "."), edgeLabel) || hostname == cluster.InternalName ||
		!frontDoor && hostname == record.Listed(s.config.DashboardHost)
	for _, m := range s.config.Node.Roster().Mains {
		host, _, _ := net.SplitHostPort(m.Address)
		own = own || hostname == record.Listed(host)
	}
	if own {
		return api.Invalid("%s is reserved for Regent itself; choose another hostname", hostname)
	}
	return nil
}

// change gives a locked site a new target, or asks an owner to.
func (s *Service) change(ctx context.Context, c *api.Change, r row, spec Spec) (Site, error) {
	if r.Wanted == nil { // it starts afresh: having once asked for a name gives no hold on it
		zone, err := s.ledger.ZoneOf(ctx, c.Tx, r.Hostname)
		if err != nil {
			return Site{}, err
		}
		r.Zone, r.PersonID, r.CreatedAt, r.ProbedAt = zone, c.Caller.ID, time.Now().UTC().Truncate(time.Microsecond), nil
	}
	target, err := spec.resolve(ctx, c.Tx)
	if err != nil {
		return Site{}, err
	}
	if err := s.checkReserved(r.Hostname, target.FrontDoor); err != nil {
		return Site{}, err
	} else if r.Wanted != nil && r.Wanted.FrontDoor != target.FrontDoor {
		// Browsers keep a name's passkeys, storage and service workers.
		return Site{}, api.Conflict("%s cannot change between the front door and a site; choose another hostname", r.Hostname)
	}
	c.Subject = fmt.Sprintf("%s to %s", r.Hostname, target.Place())
	if target.Public {
		c.Subject += " public"
	}
	Request.Clear(c.Tx, string(r.Hostname)) // so that nobody approves one target and gets another
	r.Requested, r.RequestedBy = nil, nil
	switch {
	case c.Caller.May(api.Owner):
		r.want(target)
	case target.FrontDoor:
		return Site{}, api.Forbidden("only an owner sets the front door")
	default:
		if err := people.RequireRun(ctx, c.Tx, c.Caller.ID, "", target.MachineID); err != nil {
			return Site{}, err
		}
		if r.Requested, r.RequestedBy = &target, &c.Caller.ID; r.Wanted == nil && !r.Recorded {
			r.reach(Requested, "", nil)
		}
		message := fmt.Sprintf("%s asks to publish %s at %s.", c.Caller.Name, target, r.Hostname)
		if r.Wanted != nil {
			message += fmt.Sprintf(" It now leads to %s.", r.Wanted)
		}
		Request.Ask(c.Tx, inbox.Notice{Key: string(r.Hostname), Subject: string(r.Hostname), Message: message, Requester: c.Caller.ID})
	}
	s.save(c.Tx, r)
	return s.showOne(ctx, c.Tx, r)
}

// Answer is the inbox's effect for a Request.
func (s *Service) Answer(ctx context.Context, c *api.Change, item inbox.Item) error {
	if !c.Caller.May(api.Owner) {
		return api.Forbidden("only an owner approves a site")
	}
	r, err := authority.One[row](ctx, c.Tx, `SELECT * FROM sites WHERE hostname = $1 AND requested IS NOT NULL FOR UPDATE`, item.Key)
	if err != nil {
		return api.IfMissing(err, api.Conflict("the request for %s was taken back", item.Key))
	}
	if item.Decision == inbox.Allow {
		err = people.RequireRun(ctx, c.Tx, *r.RequestedBy, "", r.Requested.MachineID)
		if _, refused := errors.AsType[*api.Problem](err); refused {
			return api.Conflict("whoever asked may no longer use machine %s; deny the request", r.Requested.Machine)
		}
		r.want(*r.Requested)
	} else if r.State == Requested {
		r.reach(Denied, c.Caller.Name+" denied the request", nil)
	}
	r.Requested, r.RequestedBy = nil, nil
	Request.Clear(c.Tx, item.Key)
	s.save(c.Tx, r)
	return err
}

// want starts a site towards a target. While the old place still serves, it
// keeps only the visitors whom both targets admit.
func (r *row) want(target Target) {
	r.Wanted, r.Recorded, r.Attempts = &target, true, 0
	r.reach(DNS, "", nil)
	if r.Serving == nil {
		return
	}
	serving := *r.Serving
	switch {
	case serving.SamePlace(target.Target), serving.Public:
		serving.Public, serving.Allow = target.Public, target.Allow
	case !target.Public:
		serving.Allow = overlap(serving.Allow, target.Allow)
	}
	r.Serving = &serving
}

func overlap(these, those []netip.Prefix) []netip.Prefix {
	both := []netip.Prefix{}
	for _, a := range these {
		for _, b := range those {
			if a.Overlaps(b) { // so one lies within the other
				both = append(both, slices.MaxFunc([]netip.Prefix{a, b}, func(x, y netip.Prefix) int { return x.Bits() - y.Bits() }))
			}
		}
	}
	return tidy(both)
}

// save stores a person's change.
func (s *Service) save(tx *authority.Tx, r row) {
	tx.Refuse("sites_front_door", api.Conflict("there is a front door already; `regent site list` shows it, and `regent unpublish` removes it"))
	tx.Queue(`INSERT INTO sites VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15) ON CONFLICT (hostname) DO UPDATE SET
		(zone, person_id, created_at, revision, requested, requested_by, wanted, serving, recorded, state, problem, attempts, next_attempt, probed_at)
		= ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)`,
		r.Hostname, r.Zone, r.PersonID, r.CreatedAt, api.NewID(), r.Requested, r.RequestedBy, r.Wanted, r.Serving, r.Recorded, r.State, r.Problem, r.Attempts, r.NextAttempt, r.ProbedAt)
	tx.Wake(s.changed.Notify)
	tx.Wake(s.renewer.Wake)
	tx.Wake(s.mirror.wake.Notify)
}
