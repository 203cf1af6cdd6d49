package sites

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/publishing/certificates"
)

const (
	// idleEvery catches a commit that woke nobody.
	idleEvery = 30 * time.Second
	// minRest, and as long as the pass took, keeps a burst of changes from
	// costing a pass each.
	minRest = 10 * time.Millisecond
	// writeBatch is small because a takeover waits for the transaction.
	writeBatch = 100
)

// pass is one look at every site.
type pass struct {
	*Service
	term  *authority.Term
	told  map[string]telling // for the whole term
	sites []*site
	again time.Time // when the next pass is due
}

// site is a row that a pass is moving on.
type site struct {
	row
	stored row
}

// publish makes passes until the term ends or one fails.
func (s *Service) publish(ctx context.Context, term *authority.Term) error {
	for told := map[string]telling{}; ctx.Err() == nil; {
		changed, recorded, linked := s.changed.Changed(), s.ledger.Changed(), s.config.Links.Changed()
		began := time.Now()
		p := &pass{Service: s, term: term, told: told, again: began.Add(idleEvery)}
		if err := p.run(ctx); err != nil {
			return err
		}
		if len(p.sites) == 0 && len(told) == 0 {
			recorded, linked = nil, nil
		}
		time.Sleep(min(minRest+time.Since(began), 10*minRest))
		select {
		case <-changed:
		case <-recorded:
		case <-linked:
		case <-time.After(time.Until(p.again)):
		case <-ctx.Done():
		}
	}
	return nil
}

func (p *pass) dueAt(t time.Time) {
	if t.Before(p.again) {
		p.again = t
	}
}

func (p *pass) run(ctx context.Context) error {
	rows, err := authority.All[row](ctx, p.db, `SELECT * FROM sites WHERE recorded OR state = 'unpublishing' ORDER BY next_attempt NULLS FIRST`)
	if err != nil {
		return err
	}
	for _, r := range rows {
		p.sites = append(p.sites, &site{r, r})
	}
	records, err := p.reconcileRecords(ctx)
	if err != nil {
		return err
	}
	statuses, err := p.renewer.Statuses(ctx)
	if err != nil {
		return err
	}
	for _, site := range p.sites {
		site.prepare(records, statuses)
	}
	for _, status := range statuses {
		if status.Valid() {
			p.dueAt(*status.NotAfter)
		}
	}
	if err := p.commit(ctx); err != nil {
		return err
	}
	if err := p.tellBrokers(ctx); err != nil {
		return err
	}
	if err := p.route(ctx, records); err != nil {
		return err
	}
	moved := slices.ContainsFunc(p.sites, func(s *site) bool { return s.Serving != nil && !s.Serving.SamePlace(s.stored.Serving.Target) })
	if err := p.commit(ctx); err != nil || !moved {
		return err
	}
	_, err = p.spreadRoutes(ctx) // before the next pass closes the old port
	return err
}

// prepare takes a site through the steps that only wait for other workers.
func (r *row) prepare(records records, statuses map[record.Name]certificates.Status) {
	switch {
	case r.State == Live && statuses[r.certificateNames(r.Wanted)[0]].Valid():
		return
	case r.Wanted == nil && r.Recorded: // its route goes first
		return
	case r.Wanted == nil:
		if done, problem, next := records.gone(*r); !done {
			r.reach(Unpublishing, problem, next)
		} else if r.Requested != nil { // asked for again meanwhile
			r.reach(Requested, "", nil)
		} else {
			r.State = gone
		}
		return
	}
	if done, problem, next := records.ready(*r); !done && r.Serving == nil {
		r.reach(DNS, problem, next)
		return
	}
	name := r.certificateNames(r.Wanted)[0]
	switch status := statuses[name]; {
	case !status.Valid() && status.LastError != "":
		r.reach(Certificate, fmt.Sprintf("the order for %s failed: %s", name, status.LastError), status.NextOrder)
	case !status.Valid():
		r.reach(Certificate, "", nil)
	case r.State == DNS || r.State == Certificate:
		r.reach(Route, "", nil)
		if r.Serving == nil || r.Serving.SamePlace(r.Wanted.Target) {
			r.Serving = r.Wanted
		}
	}
}

// gone is the state of a row that is to be deleted.
const gone State = ""

// commit stores how far the sites have got. A site that a person has changed
// meanwhile keeps their change.
func (p *pass) commit(ctx context.Context) error {
	moved := slices.DeleteFunc(slices.Clone(p.sites), func(s *site) bool { return reflect.DeepEqual(s.row, s.stored) })
	for batch := range slices.Chunk(moved, writeBatch) {
		err := p.term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
			for _, s := range batch {
				if s.State == gone {
					tx.Queue(`DELETE FROM sites WHERE (hostname, revision) = ($1, $2)`, s.Hostname, s.Revision)
					continue
				}
				tx.Queue(`UPDATE sites SET (serving, recorded, state, problem, attempts, next_attempt, probed_at) = ($3, $4, $5, $6, $7, $8, $9)
					WHERE (hostname, revision) = ($1, $2)`, s.Hostname, s.Revision, s.Serving, s.Recorded, s.State, s.Problem, s.Attempts, s.NextAttempt, s.ProbedAt)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, s := range moved {
		s.stored = s.row
	}
	return nil
}
