package sites

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

const (
	// The leader's two questions to an edge: how it is, and the same once it has
	// read the database again.
	topicLook, topicCatchUp = "edge", "edge catch-up"
	lookEvery               = time.Second
	askTimeout              = 2 * time.Second
)

// report is a main's answer. It is empty if the main has no edge.
type report struct {
	Listen    string   `json:"listen"`
	Addresses []string `json:"addresses"`
	Version   int64    `json:"version"`
}

// ask returns the reports of the mains that answer, by ID.
func (s *Service) ask(ctx context.Context, mains []cluster.Main, topic string) map[string]report {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var asking sync.WaitGroup
	var mu sync.Mutex
	reports := map[string]report{}
	for _, m := range mains {
		asking.Go(func() {
			var r report
			if m.ID == s.config.Node.Self().ID {
				r = s.report(topic)
			} else if s.config.Node.Ask(ctx, m, topic, &r) != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			reports[m.ID] = r
		})
	}
	asking.Wait()
	return reports
}

// spreadRoutes has the edges load all that is committed, and returns where to
// probe those that did, this main's first. One that is down holds up no site.
func (s *Service) spreadRoutes(ctx context.Context) (edges []string, _ error) {
	version, err := authority.Value[int64](ctx, s.db, `SELECT version FROM edge_version`)
	if err != nil {
		return nil, err
	}
	silent := *s.silent.Load()
	mains := slices.DeleteFunc(slices.Clone(s.config.Node.Roster().Mains), func(m cluster.Main) bool { return silent[m.ID] })
	for id, r := range s.ask(ctx, mains, topicCatchUp) {
		if r.Version >= version && id == s.config.Node.Self().ID {
			edges = slices.Insert(edges, 0, r.Listen)
		} else if r.Version >= version {
			edges = append(edges, r.Listen)
		}
	}
	s.spread.Store(version)
	return edges, nil
}

// watchEdges keeps the table of edges for the term. An edge counts as up while it
// answers and has the routes that the others were given.
func (s *Service) watchEdges(ctx context.Context, term *authority.Term) error {
	rows, err := authority.All[listing](ctx, s.db, `SELECT * FROM edges`)
	if err != nil {
		return err
	}
	stored, seen := map[string]listing{}, map[string]sighting{}
	for _, l := range rows {
		stored[l.MainID] = l
	}
	s.spread.Store(0)
	for {
		rosterChanged := s.config.Node.RosterChanged()
		seen = s.look(ctx, seen)
		if next := relist(stored, seen, time.Now()); !reflect.DeepEqual(next, stored) {
			if err := term.Write(ctx, func(_ context.Context, tx *authority.Tx) error { s.saveListings(tx, stored, next); return nil }); err != nil {
				return err
			}
			stored = next
		}
		select {
		case <-time.After(lookEvery):
		case <-rosterChanged:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Service) look(ctx context.Context, before map[string]sighting) map[string]sighting {
	mains, version := s.config.Node.Roster().Mains, s.spread.Load()
	reports, seen, silent := s.ask(ctx, mains, topicLook), map[string]sighting{}, map[string]bool{}
	for _, m := range mains {
		r, answered := reports[m.ID]
		next := sighting{Name: m.Name, Since: time.Now()}
		if r.Version >= version {
			next.Addresses = r.Addresses
		}
		if last, known := before[m.ID]; known && last.up() == next.up() {
			next.Since = last.Since
		}
		// One that has only just gone quiet may be back before the next look.
		seen[m.ID], silent[m.ID] = next, !answered && time.Since(next.Since) >= withdrawAfter
	}
	s.silent.Store(&silent)
	return seen
}

func (s *Service) saveListings(tx *authority.Tx, before, after map[string]listing) {
	tx.Queue(`DELETE FROM edges`)
	for id, l := range after {
		tx.Queue(`INSERT INTO edges VALUES ($1, $2, $3, $4, $5, $6)`, id, l.Name, l.Addresses, l.Listed, l.ChangedAt, l.Flaps)
		if l.Listed != before[id].Listed {
			tx.Audit(authority.Entry{Actor: "main " + s.config.Node.Self().Name, Action: map[bool]string{true: "edge.list", false: "edge.withdraw"}[l.Listed], Subject: l.Name})
		}
	}
	tx.Wake(s.changed.Notify)
}
