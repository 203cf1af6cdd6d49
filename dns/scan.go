package dns

import (
	"context"
	"errors"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
)

const (
	scanEvery = 5 * time.Minute
	// alertAfter is how many scans fail in a row before people are told.
	alertAfter = 3
)

func (l *Ledger) scanDue(ctx context.Context, term *authority.Term) error {
	zones, err := authority.All[Zone](ctx, l.config.DB, `SELECT * FROM dns_zones WHERE greatest(next_scan, paused_until) <= $1`, now())
	if err != nil {
		return err
	}
	return eachZone(zones, func(zone Zone) error { return l.Scan(ctx, term, zone.Name) })
}

// Plan lists a zone, and says what would follow from it. It changes nothing.
func (l *Ledger) Plan(ctx context.Context, name record.Name) (Plan, error) {
	zone, err := l.zone(ctx, name)
	if err != nil {
		return Plan{}, err
	}
	plan, _, err := l.plan(ctx, zone)
	return plan, err
}

func (l *Ledger) plan(ctx context.Context, zone Zone) (Plan, []Record, error) {
	client, err := l.client(ctx, zone)
	if err != nil {
		return Plan{}, nil, err
	}
	records, err := l.Records(ctx, zone.Name)
	if err != nil {
		return Plan{}, nil, err
	}
	listing, err := client.List(ctx)
	if err != nil {
		return Plan{}, nil, err
	}
	return newPlan(records, listing, now()), records, nil
}

// Scan lists a zone once, and makes due each record that is not as the ledger
// last saw it. A listing is old by the time it ends, so it never causes a write
// itself: the publishing pass reads each such name again.
func (l *Ledger) Scan(ctx context.Context, term *authority.Term, name record.Name) error {
	zone, err := l.zone(ctx, name)
	if err != nil {
		return err
	}
	plan, records, err := l.plan(ctx, zone)
	failure, failed := errors.AsType[*provider.Error](err)
	if err != nil && !failed {
		return err
	}
	stored := map[Key]Record{}
	for _, r := range records {
		stored[r.Key] = r
	}
	return term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		if failed {
			l.scanFailed(tx, zone, failure)
			return nil
		}
		for _, step := range plan.Steps {
			if r := step.Record; r.State == Unproven {
				l.config.Alert(tx, r.String(), r.LastError)
			} else if step.alters(stored[r.Key]) {
				tx.Queue(`UPDATE dns_records SET next_attempt = $4 WHERE (name, type, text) = ($1, $2, $3) AND next_attempt IS NULL`, r.Name, r.Type, r.Text, now())
			}
		}
		// A scan that was asked for meanwhile is still due.
		tx.Queue(`UPDATE dns_zones SET scanned_at = $2, last_error = '', failures = 0, next_scan = CASE next_scan WHEN $4 THEN $3 ELSE next_scan END WHERE name = $1`,
			zone.Name, now(), now().Add(scanEvery), zone.NextScan)
		l.config.Alert(tx, zone.subject(), "")
		tx.Wake(l.wakePublish.Ring)
		return nil
	})
}

func (l *Ledger) scanFailed(tx *authority.Tx, zone Zone, failure *provider.Error) {
	l.clients.Delete(zone.Name)
	wait := retryAfter(zone.Failures+1, failure)
	tx.Queue(`UPDATE dns_zones SET last_error = $2, failures = failures + 1, next_scan = $3 WHERE name = $1`, zone.Name, failure.Error(), now().Add(wait))
	pause(tx, zone, failure, wait)
	if zone.Failures+1 >= alertAfter {
		l.config.Alert(tx, zone.subject(), "the zone cannot be read: "+failure.Error())
	}
}

// pause stops all calls to a provider that throttles, for this leader and the
// next. Its limit is per account, and any two zones may share one.
func pause(tx *authority.Tx, zone Zone, failure *provider.Error, wait time.Duration) {
	if failure.Category == provider.Throttled {
		tx.Queue(`UPDATE dns_zones SET paused_until = greatest(paused_until, $2) WHERE provider = $1`, zone.Provider, now().Add(wait))
	}
}
