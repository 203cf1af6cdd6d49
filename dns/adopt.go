package dns

import (
	"context"
	"slices"
	"strings"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/api"
)

// Adopt makes a record Regent's own just as it stands, provided that it still has
// the values that a person was shown. Call it before tx's first query.
func (l *Ledger) Adopt(ctx context.Context, tx *authority.Tx, key Key, shown []string) (Record, error) {
	reading, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	zone, sets, err := l.LookUp(reading, key.Name)
	if err != nil {
		return Record{}, err
	}
	set := record.Find(sets, key.Type)
	r := Record{Key: key, Zone: zone, Holder: Adopted, TTL: set.TTL, State: Synced, WantedAt: now()}
	values := r.share(set)
	r.Wanted, r.Held, r.Seen = values, values, values
	switch {
	case len(values) == 0:
		return r, api.Conflict("the zone has no %s to adopt", key)
	case set.Special || key.Type != record.TXT && set.TTL == provider.AutomaticTTL:
		return r, api.Conflict("%s is an alias, proxied, or has a routing policy or an automatic TTL; make it a plain record first", key)
	case !slices.Equal(values, shown):
		return r, api.Conflict("%s now has %s, not %s; look again", key, strings.Join(values, ", "), strings.Join(shown, ", "))
	}
	if err := checkPlace(r, values); err != nil {
		return r, err
	}
	old, found, err := l.lock(ctx, tx, key)
	if err == nil {
		err = old.settled()
	}
	if err != nil {
		return r, err
	}
	if found && old.State != Unproven {
		r.MayAppear, r.MayVanish, r.DoubtUntil = old.MayAppear, old.MayVanish, old.DoubtUntil
		if len(old.Wanted) > 0 {
			r.Holder = old.Holder
		}
	}
	l.save(tx, r)
	return r, nil
}

// Release forgets a record, and leaves the zone as it is. It returns
// authority.ErrNoRows if the ledger has none.
func (l *Ledger) Release(ctx context.Context, tx *authority.Tx, key Key) (Record, error) {
	r, found, err := l.lock(ctx, tx, key)
	if err == nil && !found {
		err = authority.ErrNoRows
	} else if err == nil {
		err = r.settled()
	}
	if err == nil {
		l.forget(tx, key)
	}
	return r, err
}

// settled refuses while a write holds the name. The hold ends by the clock too,
// or a zone whose credentials are gone could never be given up.
func (r Record) settled() error {
	if r.State != Unproven && r.SentAt != nil && now().Sub(*r.SentAt) < holdFor {
		return api.Conflict("a write to %s has not settled; try again in %s", r.Key, holdFor)
	}
	return nil
}
