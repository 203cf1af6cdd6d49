package sites

import (
	"maps"
	"slices"
	"time"
)

const (
	// withdrawAfter outlasts a restart. Records have a TTL of a minute, so a
	// change for less would only lengthen the outage.
	withdrawAfter = 5 * time.Second
	// An edge must answer for restoreAfter to be listed again, and for twice as
	// long each time that it fails within steadyAfter of that.
	restoreAfter = 5 * time.Second
	maxFlaps     = 6
	steadyAfter  = 10 * time.Minute
)

// listing is a main's row in the table of edges.
type listing struct {
	MainID, Name string
	Addresses    []string
	Listed       bool
	ChangedAt    time.Time
	Flaps        int
}

// sighting is what the leader has seen of a main's edge.
type sighting struct {
	Name      string
	Addresses []string  // if it is up
	Since     time.Time // that it has been up, or not
}

func (s sighting) up() bool { return len(s.Addresses) > 0 }

// relist decides which edges DNS lists. seen has every main of the roster.
func relist(before map[string]listing, seen map[string]sighting, now time.Time) map[string]listing {
	after := maps.Clone(before)
	anyUp := false
	for id, s := range seen {
		l, known := before[id]
		switch {
		case !s.up():
			continue
		case !known:
			l = listing{MainID: id, Listed: true, ChangedAt: now}
		case !l.Listed && now.Sub(s.Since) >= restoreAfter<<l.Flaps:
			l.Listed, l.ChangedAt = true, now
		}
		l.Name, l.Addresses = s.Name, s.Addresses
		after[id], anyUp = l, anyUp || l.Listed
	}
	if !anyUp { // a flapping edge is better than a dead one
		for id, l := range after {
			if seen[id].up() {
				l.Listed, l.ChangedAt = true, now
				after[id], anyUp = l, true
			}
		}
	}
	if !anyUp {
		return after // never the last: the fault may be in the looking
	}
	for _, id := range slices.Collect(maps.Keys(after)) {
		l := after[id]
		if s, member := seen[id]; !member {
			delete(after, id)
		} else if l.Listed && !s.up() && now.Sub(s.Since) >= withdrawAfter {
			if l.Flaps = min(l.Flaps+1, maxFlaps); now.Sub(l.ChangedAt) >= steadyAfter {
				l.Flaps = 0
			}
			l.Listed, l.ChangedAt = false, now
			after[id] = l
		}
	}
	return after
}
