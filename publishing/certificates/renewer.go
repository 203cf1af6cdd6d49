package certificates

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/inbox"
)

const (
	// DefaultCA is Let's Encrypt's directory.
	DefaultCA = certmagic.LetsEncryptProductionCA

	expiring inbox.Kind = "certificate.expiring"
	// maxOrders run at once, which any CA allows.
	maxOrders = 4
	// lookEvery bounds the harm of a clock that jumps.
	lookEvery = time.Minute
	// renewerRest keeps a burst of new sites, or a database that fails, from
	// costing a look each.
	renewerRest = 50 * time.Millisecond
	// resumeAttempts is how many orders in a row a failover may cut off before the
	// next one waits, in case it is the order that kills leaders.
	resumeAttempts = 3
)

// Wanted returns the names of each certificate that is needed, by the first.
type Wanted func(context.Context) (map[record.Name][]record.Name, error)

// Renewer keeps the wanted certificates fresh, and forgets others once they expire.
type Renewer struct {
	Config
	wanted  Wanted
	changed func()
	wake    cluster.Signal
}

// NewRenewer returns a renewer that calls changed after each order.
func NewRenewer(config Config, wanted Wanted, changed func()) *Renewer {
	return &Renewer{Config: config, wanted: wanted, changed: changed}
}

// Wake says that other certificates may be wanted.
func (r *Renewer) Wake() { r.wake.Notify() }

// EndBackoff lets a certificate be ordered at once, for a person who has mended
// what its last order failed on.
func EndBackoff(tx *authority.Tx, name record.Name) {
	tx.Queue(`UPDATE certificates SET next_order = now() WHERE name = $1`, name)
}

// Worker returns what the leader runs.
func (r *Renewer) Worker() authority.Worker {
	return authority.Worker{Name: "certificates", Every: time.Second, Pass: r.run}
}

func (r *Renewer) run(ctx context.Context, term *authority.Term) error {
	issuer := sync.OnceValues(func() (*Issuer, error) { return NewIssuer(r.Config, term) })
	var orders sync.WaitGroup
	defer orders.Wait() // also after a failed look, so that no order is taken for a dead leader's
	if err := resume(ctx, term); err != nil {
		return err
	}
	// A name leaves busy only between looks, so none sees it as it was before its order.
	busy, done := map[record.Name]bool{}, make(chan record.Name, maxOrders)
	for ctx.Err() == nil {
		woken := r.wake.Changed()
		due, next, err := r.look(ctx, term)
		if err != nil {
			return err
		}
		for _, names := range due {
			if busy[names[0]] || len(busy) == maxOrders {
				continue
			}
			issuer, err := issuer()
			if err != nil {
				return err
			}
			busy[names[0]] = true
			orders.Go(func() {
				_, _ = issuer.Renew(ctx, names[0], names[1:]...) // the outcome is stored
				r.changed()
				done <- names[0]
			})
		}
		time.Sleep(renewerRest)
		select {
		case name := <-done:
			for delete(busy, name); len(done) > 0; {
				delete(busy, <-done)
			}
		case <-woken:
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
		}
	}
	return nil
}

// resume ends the wait after an order that an earlier leader did not finish.
// The wait after one that failed stands.
func resume(ctx context.Context, term *authority.Term) error {
	return term.Exec(ctx, `UPDATE certificates SET next_order = now() WHERE last_error = $1 AND attempts <= $2`, unfinished, resumeAttempts)
}

// look returns the names of each certificate to order now, and when to look again.
// On the way it keeps the alerts true, and deletes what is unused.
func (r *Renewer) look(ctx context.Context, term *authority.Term) (due [][]record.Name, next time.Time, _ error) {
	wanted, err := r.wanted(ctx)
	if err != nil {
		return nil, next, err
	}
	statuses, err := r.Statuses(ctx)
	if err != nil {
		return nil, next, err
	}
	now := time.Now()
	next = now.Add(lookEvery)
	passed := func(t *time.Time) bool {
		if t != nil && t.After(now) && t.Before(next) {
			next = *t
		}
		return t == nil || !t.After(now)
	}
	var alerts []inbox.Notice
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		s := statuses[name]
		lacking := slices.ContainsFunc(wanted[name], func(n record.Name) bool { return !slices.Contains(s.Names, string(n)) })
		if (lacking || passed(s.RenewAt)) && passed(s.NextOrder) {
			due = append(due, wanted[name])
		}
		if s.NotAfter != nil && passed(&s.alertAt) {
			message := fmt.Sprintf("The certificate %s is valid until %s and has not been renewed: %s. Mend that, then run `regent site retry` for one of its sites.",
				name, s.NotAfter.Format(time.RFC3339), cmp.Or(s.LastError, "its order has not finished"))
			alerts = append(alerts, inbox.Notice{Key: string(name), Subject: string(name), Message: message})
		}
	}
	var unused []record.Name
	for name, s := range statuses {
		if wanted[name] == nil && !s.Valid() && passed(s.NextOrder) {
			unused = append(unused, name)
		}
	}
	if err = expiring.Mirror(ctx, r.DB, term, alerts...); err == nil && len(unused) > 0 {
		err = term.Exec(ctx, `DELETE FROM certificates WHERE name = ANY($1)`, unused)
	}
	return due, next, err
}
