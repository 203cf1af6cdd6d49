package dns

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/api"
)

const (
	// ttl is the least that every provider takes, so that a change spreads soon.
	ttl = 60
	// awaitEvery is for a change that another main made.
	awaitEvery = time.Second
)

// The holders that this package knows. Other features name their own.
const (
	Manual  = "manual"  // set through the API
	Adopted = "adopted" // free for any holder to take
)

// Wish is a record as its holder wants it.
type Wish struct {
	Name   record.Name
	Type   record.Type
	Values []string
	// Holder says what the record is for. No other may change it.
	Holder string
	// During, if set, has the record withdrawn after that term, or after an hour.
	During *authority.Term
}

// Want stores a wish, for the leader to publish once tx commits. Repeating one
// changes nothing.
func (l *Ledger) Want(ctx context.Context, tx *authority.Tx, wish Wish) (Record, error) {
	values, err := wish.Type.ParseValues(wish.Values)
	if err != nil {
		return Record{}, api.Invalid("%s", err)
	} else if len(values) == 0 {
		return Record{}, api.Invalid("a record needs a value")
	}
	r, found, err := l.lock(ctx, tx, KeyOf(wish.Name, wish.Type, values...))
	if err != nil {
		return r, err
	}
	if found {
		err = r.open(wish.Holder)
	} else {
		r.TTL = ttl
		r.Zone, err = l.ZoneOf(ctx, tx, r.Name)
	}
	if err == nil {
		err = checkPlace(r, values)
	}
	if err != nil {
		return r, err
	}
	r.Holder, r.Term = wish.Holder, termID(wish.During)
	return l.aim(tx, r, values), nil
}

// Withdraw stores the intent to delete a record. It returns authority.ErrNoRows
// if the ledger has none.
func (l *Ledger) Withdraw(ctx context.Context, tx *authority.Tx, key Key, holder string) (Record, error) {
	r, found, err := l.lock(ctx, tx, key)
	if err == nil && !found {
		err = authority.ErrNoRows
	} else if err == nil {
		err = r.open(holder)
	}
	if err != nil {
		return r, err
	}
	r.Term = ""
	return l.aim(tx, r, nil), nil
}

// aim saves a locked record with the values that it is to have.
func (l *Ledger) aim(tx *authority.Tx, r Record, values []string) Record {
	if r.WantedAt = now(); !slices.Equal(r.Wanted, values) {
		r.Wanted, r.NextAttempt, r.Attempts, r.Failure, r.LastError = values, new(now()), 0, "", ""
		if r.SentAt == nil {
			r.State = Pending
		}
	}
	l.save(tx, r)
	tx.Wake(l.wakePublish.Ring)
	return r
}

// open says why holder may not change the record.
func (r Record) open(holder string) error {
	switch {
	case r.State == Unproven:
		return api.Conflict("%s: %s", r.Key, unprovenAdvice)
	case r.Holder != holder && r.Holder != Adopted && len(r.Wanted) > 0:
		return api.Conflict("%s is held by %s; change it there, or release it first", r.Key, r.Holder)
	}
	return nil
}

func checkPlace(r Record, values []string) error {
	switch {
	case r.Type == record.CNAME && r.Name == r.Zone:
		return api.Invalid("a zone's apex cannot be a CNAME; give %s addresses", r.Name)
	case r.Type == record.CNAME && values[0] == string(r.Name):
		return api.Invalid("%s cannot be a CNAME to itself", r.Name)
	// Cloudflare is sent relative names, and would take this one for a shorter one.
	case r.Name.In(r.Zone + "." + r.Zone):
		return api.Invalid("%s repeats its zone's name; write it once", r.Name)
	}
	return nil
}

// Await returns once a record is as it is wanted, or gone if that is wanted. It
// waits out an outage or a rate limit, and fails on what needs a person.
func (l *Ledger) Await(ctx context.Context, key Key) error {
	for {
		changed := l.changed.Changed()
		r, err := l.Get(ctx, l.config.DB, key)
		switch {
		case errors.Is(err, authority.ErrNoRows) || err == nil && r.NextAttempt == nil && (r.State == Synced || r.State == Deleted):
			return nil
		case r.stuck():
			return &StuckError{r}
		}
		select {
		case <-changed:
		case <-time.After(awaitEvery):
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("%s is still %s: %w", key, r.State, context.Cause(ctx)), r.err(), err)
		}
	}
}

// stuck reports whether the record is unlikely to get on without a person.
func (r Record) stuck() bool {
	return r.State.Blocked() && r.NextAttempt == nil || slices.Contains([]provider.Category{provider.Denied, provider.NoZone, provider.Rejected}, r.Failure)
}

func (r Record) err() error {
	if r.LastError == "" {
		return nil
	}
	return errors.New(r.LastError)
}

// StuckError is a record that Await gave up on.
type StuckError struct{ Record Record }

func (e *StuckError) Error() string { return fmt.Sprintf("%s: %s", e.Record.Key, e.Record.LastError) }

func termID(term *authority.Term) string {
	if term == nil {
		return ""
	}
	return fmt.Sprintf("%d.%d", term.Authority().Generation.Counter, term.Authority().Epoch)
}

// now is the time as PostgreSQL keeps it.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
