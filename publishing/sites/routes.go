package sites

import (
	"context"
	"net/http"
	"strings"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/services/api"
)

// NewSite is a request for a site.
type NewSite struct {
	Hostname string `json:"hostname" validate:"required"`
	Spec
}

type ref struct {
	Hostname string `param:"hostname" json:"-"`
}

type retargeting struct {
	Hostname string `param:"hostname" json:"-"`
	Spec
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Write("site.publish", api.Spec{Pattern: "POST /api/v1/sites", Summary: "Publish a site, or ask an owner to", Access: api.Operator, Status: http.StatusCreated}, s.create),
		api.Read(api.Spec{Pattern: "GET /api/v1/sites", Summary: "List sites by hostname", Access: api.Viewer}, s.list),
		api.Read(api.Spec{Pattern: "GET /api/v1/sites/{hostname}", Summary: "Show a site", Access: api.Viewer}, s.get),
		api.Write("site.retarget", api.Spec{Pattern: "PUT /api/v1/sites/{hostname}", Summary: "Replace a site's target, or ask an owner to", Access: api.Operator}, s.retarget),
		api.Write("site.retry", api.Spec{Pattern: "POST /api/v1/sites/{hostname}/retry", Summary: "Try a site's probe and certificate order again now", Access: api.Owner}, s.retry),
		api.Write("site.unpublish", api.Spec{Pattern: "DELETE /api/v1/sites/{hostname}", Summary: "Remove a site's route, and then its record", Access: api.Operator}, s.unpublish),
		s.renewer.Route(),
	}
}

// ParseHostname reads a hostname as it was typed, or pasted as a URL.
func ParseHostname(text string) (record.Name, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if scheme, rest, isURL := strings.Cut(text, "://"); isURL && (strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http")) {
		text = rest
	}
	name, err := record.ParseHost(strings.TrimSuffix(text, "/"))
	if err != nil {
		return "", api.Invalid("hostname: %s", err)
	} else if strings.Contains(string(name), "_") {
		return "", api.Invalid("hostname: %s has an underscore, which no certificate can name", name)
	}
	return name, nil
}

func (s *Service) list(ctx context.Context, c *api.Call, in api.Search) (api.List[Site], error) {
	rows, err := authority.All[row](ctx, c.DB, `SELECT * FROM sites WHERE hostname > $1 AND strpos(hostname, $4) > 0 AND $3 IN ('', person_id) ORDER BY hostname LIMIT $2`,
		in.Cursor, in.Fetch(), c.Caller.SeesOnly(), in.Contains)
	if err != nil {
		return api.List[Site]{}, err
	}
	sites, err := s.show(ctx, c.DB, rows...)
	return api.NewList(sites, in.Page, func(site Site) string { return string(site.Hostname) }), err
}

func (s *Service) get(ctx context.Context, c *api.Call, in ref) (Site, error) {
	r, err := find(ctx, c.DB, c.Caller, in.Hostname, "")
	if err != nil {
		return Site{}, err
	}
	return s.showOne(ctx, c.DB, r)
}

func (s *Service) showOne(ctx context.Context, q authority.Querier, r row) (Site, error) {
	sites, err := s.show(ctx, q, r)
	return sites[0], err
}

func find(ctx context.Context, q authority.Querier, caller api.Caller, typed, lock string) (row, error) {
	hostname, _ := ParseHostname(typed) // what is not a hostname is not a site
	r, err := authority.One[row](ctx, q, `SELECT * FROM sites WHERE hostname = $1 `+lock, hostname)
	missing := api.NotFound("no site is named %.80q; `regent site list` shows them", typed)
	if err == nil && !caller.Sees(r.PersonID) {
		return row{}, api.Hidden("%s", missing)
	}
	return r, api.IfMissing(err, missing)
}

// lock takes a site that the caller may change: an operator sees no other.
func lock(ctx context.Context, c *api.Change, typed string) (row, error) {
	r, err := find(ctx, c.Tx, c.Caller, typed, "FOR UPDATE")
	if c.Subject = string(r.Hostname); err == nil && !c.Caller.Controls(r.PersonID) {
		err = api.Forbidden("%s is someone else's site", r.Hostname)
	}
	return r, err
}

func (s *Service) retarget(ctx context.Context, c *api.Change, in retargeting) (Site, error) {
	r, err := lock(ctx, c, in.Hostname)
	if err != nil {
		return Site{}, err
	}
	before := r.Serving
	site, err := s.change(ctx, c, r, in.Spec)
	site.Before = before
	return site, err
}

func (s *Service) retry(ctx context.Context, c *api.Change, in ref) (Site, error) {
	r, err := lock(ctx, c, in.Hostname)
	if err != nil {
		return Site{}, err
	} else if r.Wanted == nil {
		return Site{}, api.Conflict("%s is %s, so there is nothing to try", r.Hostname, r.State)
	}
	certificates.EndBackoff(c.Tx, r.certificateNames(r.Wanted)[0])
	r.want(*r.Wanted)
	s.save(c.Tx, r)
	return s.showOne(ctx, c.Tx, r)
}

func (s *Service) unpublish(ctx context.Context, c *api.Change, in ref) (Site, error) {
	r, err := lock(ctx, c, in.Hostname)
	if err != nil {
		return Site{}, err
	}
	before := r.Serving
	Request.Clear(c.Tx, string(r.Hostname))
	r.Requested, r.RequestedBy, r.Wanted, r.Serving = nil, nil, nil, nil
	r.reach(Unpublishing, "", nil)
	s.save(c.Tx, r)
	site, err := s.showOne(ctx, c.Tx, r)
	site.Before = before
	return site, err
}
