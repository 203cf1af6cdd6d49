package sites

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/api"
)

const (
	// edgeLabel, in each zone that has sites, names the healthy edges.
	edgeLabel = "regent-edge"
	// holder holds all of this package's records in the ledger.
	holder = "sites"
)

// records is what the sites want in DNS, beside what the ledger has of it.
type records struct {
	wanted  map[dns.Key][]string
	needs   map[record.Name][]dns.Key // by site; empty while there is no edge
	held    map[dns.Key]dns.Record
	refused map[dns.Key]error
}

func edgeName(zone record.Name) record.Name { return edgeLabel + "." + zone }

// planRecords derives every record from the sites and the edges' addresses, so
// whatever else the ledger holds for sites is a leftover.
func planRecords(sites []*site, addresses []string) records {
	plan := records{wanted: map[dns.Key][]string{}, needs: map[record.Name][]dns.Key{}, held: map[dns.Key]dns.Record{}, refused: map[dns.Key]error{}}
	families := map[record.Type][]string{}
	for _, text := range addresses {
		address, _ := netip.ParseAddrPort(text)
		family := map[bool]record.Type{true: record.A, false: record.AAAA}[address.Addr().Is4()]
		families[family] = record.Sorted(families[family], []string{address.Addr().String()})
	}
	for _, s := range sites {
		if !s.Recorded || len(families) == 0 {
			continue
		}
		want := func(name record.Name, t record.Type, values []string) {
			if key := dns.KeyOf(name, t); len(values) > 0 {
				plan.wanted[key], plan.needs[s.Hostname] = values, append(plan.needs[s.Hostname], key)
			}
		}
		name := s.Hostname
		if name != s.Zone {
			name = edgeName(s.Zone)
			want(s.Hostname, record.CNAME, []string{string(name)})
		}
		want(name, record.A, families[record.A])
		want(name, record.AAAA, families[record.AAAA])
	}
	return plan
}

// differences lists the records that the ledger is to be told of, addresses first.
func (plan records) differences() (keys []dns.Key) {
	for key, values := range plan.wanted {
		if !slices.Equal(plan.held[key].Wanted, values) {
			keys = append(keys, key)
		}
	}
	for key, r := range plan.held {
		if plan.wanted[key] == nil && len(r.Wanted) > 0 {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b dns.Key) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name)) })
	return keys
}

func (p *pass) reconcileRecords(ctx context.Context) (records, error) {
	addresses, err := authority.Values[string](ctx, p.db, `SELECT unnest(addresses) FROM edges WHERE listed`)
	if err != nil {
		return records{}, err
	}
	held, err := p.ledger.HeldBy(ctx, holder)
	if err != nil {
		return records{}, err
	}
	plan := planRecords(p.sites, addresses)
	for _, r := range held {
		plan.held[r.Key] = r
	}
	for batch := range slices.Chunk(plan.differences(), writeBatch) {
		if err := p.term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error { return p.tellLedger(ctx, tx, plan, batch) }); err != nil {
			return plan, err
		}
	}
	return plan, nil
}

// tellLedger lets a record that the ledger refuses hold up only its own site.
func (p *pass) tellLedger(ctx context.Context, tx *authority.Tx, plan records, keys []dns.Key) (err error) {
	for _, key := range keys {
		var r dns.Record
		if values := plan.wanted[key]; values != nil {
			r, err = p.ledger.Want(ctx, tx, dns.Wish{Name: key.Name, Type: key.Type, Values: values, Holder: holder})
		} else {
			r, err = p.ledger.Withdraw(ctx, tx, key, holder)
		}
		if _, refused := errors.AsType[*api.Problem](err); refused {
			plan.refused[key] = err
		} else if err != nil {
			return err
		} else {
			plan.held[key] = r
		}
	}
	return nil
}

// ready reports whether a site's records are at the provider, or else why not.
func (plan records) ready(r row) (done bool, problem string, next *time.Time) {
	if len(plan.needs[r.Hostname]) == 0 {
		return false, "no main has an edge; the site goes on as soon as one is started with --edge", nil
	}
	return plan.await(plan.needs[r.Hostname], dns.Synced)
}

// gone reports whether the records that only this site needed have left.
func (plan records) gone(r row) (done bool, problem string, next *time.Time) {
	var left []dns.Key
	for _, name := range []record.Name{r.Hostname, edgeName(r.Zone)} {
		for _, t := range []record.Type{record.CNAME, record.A, record.AAAA} {
			key := dns.KeyOf(name, t)
			if _, held := plan.held[key]; held && plan.wanted[key] == nil {
				left = append(left, key)
			}
		}
	}
	return plan.await(left, dns.Deleted)
}

func (plan records) await(keys []dns.Key, state dns.State) (done bool, problem string, next *time.Time) {
	done = true
	for _, key := range keys {
		switch r := plan.held[key]; {
		case plan.refused[key] != nil:
			return false, plan.refused[key].Error(), nil
		case r.State == state:
		case r.LastError != "":
			return false, fmt.Sprintf("%s: %s", key, r.LastError), r.NextAttempt
		default:
			done = false
		}
	}
	return done, "", nil
}
