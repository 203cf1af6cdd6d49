package dns

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
)

const (
	passTimeout = 60 * time.Second
	// lastStart leaves a record's write time to end, since one that is cut off
	// holds its name.
	lastStart = passTimeout - 2*provider.Timeout
	passBatch = 1000
	// idleEvery catches a commit that woke nobody.
	idleEvery = 15 * time.Second
	// termLimit withdraws a term's record whose holder failed to.
	termLimit = time.Hour
)

// Workers returns what the leader runs for DNS.
func (l *Ledger) Workers() []authority.Worker {
	return []authority.Worker{l.Publisher(), {Name: "dns scan", Every: idleEvery, Wake: l.wakeScan, Pass: l.scanDue}}
}

// Publisher returns the worker that brings about what is wanted, and looks for no drift.
func (l *Ledger) Publisher() authority.Worker {
	return authority.Worker{Name: "dns", Pass: func(ctx context.Context, term *authority.Term) error {
		return l.thenRest(ctx, l.Publish(ctx, term))
	}}
}

// thenRest waits until a record is due or wanted. After a pass that failed,
// the same records are still due, so it pauses instead.
func (l *Ledger) thenRest(ctx context.Context, err error) error {
	wait := time.Second
	if err == nil {
		var due time.Time
		due, err = authority.Value[time.Time](ctx, l.config.DB, `SELECT least(min(greatest(next_attempt, paused_until)), $1)
			FROM dns_records JOIN dns_zones z ON z.name = zone WHERE next_attempt IS NOT NULL`, now().Add(idleEvery))
		if err == nil {
			wait = time.Until(due)
		}
	}
	select {
	case <-time.After(wait):
	case <-l.wakePublish:
	case <-ctx.Done():
	}
	return err
}

// Publish is one pass over the records that are due: each zone's in turn, and
// all zones at once.
func (l *Ledger) Publish(ctx context.Context, term *authority.Term) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if err := l.withdrawExpired(ctx, term); err != nil {
		return err
	}
	zones, err := authority.All[Zone](ctx, l.config.DB, `SELECT * FROM dns_zones z WHERE (paused_until > $1) IS NOT TRUE
		AND EXISTS (SELECT FROM dns_records WHERE zone = z.name AND next_attempt <= $1)`, now())
	if err != nil {
		return err
	}
	return eachZone(zones, func(zone Zone) error { return l.publishZone(ctx, term, zone) })
}

func eachZone(zones []Zone, fn func(Zone) error) error {
	var running sync.WaitGroup
	errs := make([]error, len(zones))
	for i, zone := range zones {
		running.Go(func() { errs[i] = fn(zone) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// withdrawExpired clears up after earlier terms.
func (l *Ledger) withdrawExpired(ctx context.Context, term *authority.Term) error {
	const expired = `term <> '' AND state <> 'unproven' AND (term <> $1 OR wanted_at < $2)`
	left, err := l.read(ctx, l.config.DB, expired, termID(term), now().Add(-termLimit))
	for _, old := range left {
		err = errors.Join(err, term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
			r, found, err := l.lock(ctx, tx, old.Key)
			if found && r.State == Unproven {
				l.save(tx, r)
			} else if found && r.WantedAt.Equal(old.WantedAt) {
				r.Term = ""
				l.aim(tx, r, nil)
			}
			return err
		}))
	}
	return err
}

func (l *Ledger) publishZone(ctx context.Context, term *authority.Term, zone Zone) error {
	began := now()
	// Deletions go first, since they may make room.
	due, err := l.read(ctx, l.config.DB, `zone = $1 AND next_attempt <= $2 ORDER BY wanted <> '{}', next_attempt LIMIT $3`, zone.Name, began, passBatch)
	if err != nil {
		return err
	}
	client, err := l.client(ctx, zone)
	for i := 0; err == nil && i < len(due) && time.Since(began) < lastStart; i++ {
		if err = l.settle(ctx, term, client, due[i].Key); err != nil {
			due = due[i:]
		}
	}
	if failure, ok := errors.AsType[*provider.Error](err); ok && len(due) > 0 {
		return l.postpone(term, zone, due, failure)
	}
	return err
}

// settle takes one record as far as it can go: read, commit the intent, write,
// read back, commit. It returns a *provider.Error if the zone's other records
// would fail too.
func (l *Ledger) settle(ctx context.Context, term *authority.Term, client *provider.Client, key Key) error {
	change, err := l.observe(ctx, term, client, key, true)
	if change == nil || err != nil {
		return err
	}
	if err := client.Apply(ctx, *change); err != nil {
		failure := provider.AsError(err)
		if err := l.noteFailure(term, key, failure); err != nil {
			return err
		}
		if failure.Category == provider.Throttled {
			return failure
		} else if !failure.Uncertain {
			return nil
		}
	}
	_, err = l.observe(ctx, term, client, key, false)
	return err
}

// observe reads a name and commits what follows from it. If that is a change
// and one may begin, the commit is its intent.
func (l *Ledger) observe(ctx context.Context, term *authority.Term, client *provider.Client, key Key, mayBegin bool) (change *record.Change, err error) {
	sets, err := client.LookUp(ctx, key.Name)
	if err != nil {
		return nil, err
	}
	err = term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		r, found, err := l.lock(ctx, tx, key)
		if !found {
			return err
		}
		rows, err := l.read(ctx, tx, `name = $1`, key.Name)
		if err != nil {
			return err
		}
		step := decide(r, rows, sets, now())
		if len(r.Held) > 0 && len(step.Record.Held) == 0 { // it may have been in another record's way
			tx.Queue(`UPDATE dns_records SET next_attempt = $2 WHERE name = $1 AND state = 'foreign'`, key.Name, now())
		}
		switch r = step.Record; {
		case step.Forget:
			l.forget(tx, key)
			return nil
		case step.Change != nil && mayBegin:
			change = step.Change
			r.State, r.Sent, r.SentAt, r.NextAttempt = Uncertain, change.To, new(now()), new(now())
			tx.Audit(authority.Entry{Actor: "dns ledger", Action: "dns.write", Subject: key.String()})
		case step.Change != nil:
			r.NextAttempt = new(now())
		}
		l.save(tx, r)
		return nil
	})
	return change, err
}

// noteFailure takes back the intent of a write that surely did not land, so
// that an equal record of someone else's is not mistaken for its result.
func (l *Ledger) noteFailure(term *authority.Term, key Key, failure *provider.Error) error {
	return term.Write(term.Context(), func(ctx context.Context, tx *authority.Tx) error {
		r, found, err := l.lock(ctx, tx, key)
		if !found || r.State == Unproven {
			return err
		}
		r.Attempts++
		r.Failure, r.LastError = failure.Category, failure.Error()
		if !failure.Uncertain {
			r.State, r.Sent, r.SentAt, r.NextAttempt = Pending, nil, nil, new(now().Add(retryAfter(r.Attempts, failure)))
		}
		l.save(tx, r)
		return nil
	})
}

// postpone backs off the rest of a pass. The record that failed goes last, in
// case the fault is its own.
func (l *Ledger) postpone(term *authority.Term, zone Zone, rest []Record, failure *provider.Error) error {
	l.clients.Delete(zone.Name) // it may have cached the ID of a zone that is gone
	wait := retryAfter(rest[0].Attempts+1, failure)
	return term.Write(term.Context(), func(_ context.Context, tx *authority.Tx) error {
		for i, r := range slices.Backward(rest) {
			tx.Queue(`UPDATE dns_records SET failure = $4, last_error = $5, attempts = attempts + 1, next_attempt = $6 WHERE (name, type, text) = ($1, $2, $3)`,
				r.Name, r.Type, r.Text, failure.Category, failure.Error(), now().Add(wait-time.Duration(min(i, 1))*time.Millisecond))
		}
		pause(tx, zone, failure, wait)
		tx.Wake(l.changed.Notify)
		return nil
	})
}
