package machines

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Want asks for the named machine, or for any with all the labels, or with
// neither for the only one there is.
type Want struct {
	Name   api.Name
	Labels Labels
	// PersonID, if set, narrows a choice without a name to the machines granted to them.
	PersonID string
}

// UnavailableError refuses a launch that the same request may get later: the
// machines that fit are drained or offline. Links.Changed says when to ask again.
type UnavailableError struct{ *api.Problem }

func (e UnavailableError) Unwrap() error { return e.Problem }

func unavailable(format string, args ...any) error {
	return UnavailableError{api.Conflict(format, args...)}
}

type candidate struct {
	Machine
	Unfinished int // sessions
	CPUs       int
}

// Pool is the machines that fit a Want, as they were when it was surveyed.
type Pool struct {
	want  Want
	found []candidate
}

// Choose returns the machine for a new session. One that is asked for by name
// may be offline, and then its Online is false; the session can wait for it.
func Choose(ctx context.Context, q authority.Querier, links *Links, want Want) (Machine, error) {
	pool, err := Survey(ctx, q, links, want)
	if err != nil {
		return Machine{}, err
	}
	return pool.Choose(nil)
}

// Survey is the one query that a batch of choices needs.
func Survey(ctx context.Context, q authority.Querier, links *Links, want Want) (Pool, error) {
	labels := Labels{}
	maps.Copy(labels, want.Labels)
	found, err := authority.All[candidate](ctx, q, `SELECT id, name, revoked_at, drained, offline_since,
			CASE WHEN $1 = '' THEN (SELECT count(*) FROM sessions WHERE machine_id = m.id AND ended_at IS NULL) ELSE 0 END AS unfinished,
			greatest((vitals->>'cpus')::int, 1) AS cpus
		FROM machines m WHERE (name = $1 OR $1 = '' AND revoked_at IS NULL AND ($3 = '' OR may_run($3, NULL, id))) AND labels @> $2`, want.Name, labels, want.PersonID)
	for i, c := range found {
		found[i].Online = links.Get(c.ID) != nil
	}
	return Pool{want, found}, err
}

// Choose is as the function, given how many sessions each machine, by its ID,
// has been given since the survey.
func (p Pool) Choose(given map[string]int) (Machine, error) {
	want, found := p.want, p.found
	switch {
	case len(found) == 0:
		return Machine{}, want.unmatched()
	case want.Name == "" && len(want.Labels) > 0:
		return want.leastBusy(slices.Clone(found), given)
	case len(found) > 1:
		return Machine{}, api.Invalid("machine or labels is required, as there are several machines; `regent machine list` shows them")
	case found[0].RevokedAt != nil:
		return Machine{}, api.Invalid("machine %s is revoked", found[0].Name)
	case found[0].Drained:
		return Machine{}, unavailable("machine %[1]s is drained; let it take sessions again with `regent machine undrain %[1]s`", found[0].Name)
	}
	return found[0].Machine, nil
}

func (want Want) unmatched() error {
	switch {
	case want.Name != "" && len(want.Labels) > 0:
		return api.Invalid("no machine is named %s and has the labels %s; `regent machine list` shows them", want.Name, want.Labels)
	case want.Name != "":
		return api.Invalid("no machine is named %s; `regent machine list` shows them", want.Name)
	case len(want.Labels) > 0:
		return api.Invalid("no machine that you may use has the labels %s; `regent machine list` shows them", want.Labels)
	}
	return api.Invalid("no machine is enrolled, or none is granted to you; an owner starts with `regent machine invite`")
}

// leastBusy falls back on a machine that is neither linked nor known to be
// offline, as all are just after this main starts.
func (want Want) leastBusy(found []candidate, given map[string]int) (Machine, error) {
	found = slices.DeleteFunc(found, func(c candidate) bool { return c.Drained || !c.Online && c.OfflineSince != nil })
	if len(found) == 0 {
		return Machine{}, unavailable("every machine with the labels %s is drained or offline; `regent machine list` shows them", want.Labels)
	}
	if slices.ContainsFunc(found, func(c candidate) bool { return c.Online }) {
		found = slices.DeleteFunc(found, func(c candidate) bool { return !c.Online })
	}
	busy := func(c candidate) float64 { return float64(c.Unfinished+given[c.ID]) / float64(c.CPUs) }
	return slices.MinFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(busy(a), busy(b)), cmp.Compare(a.Name, b.Name))
	}).Machine, nil
}
