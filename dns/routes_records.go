package dns

import (
	"context"
	"strings"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/api"
)

// Request names a record as it was typed. Setting and adopting one needs its
// values; deleting and releasing needs only a TXT record's.
type Request struct {
	Name   string   `json:"name" validate:"required"`
	Type   string   `json:"type" validate:"required"`
	Values []string `json:"values,omitempty"`
}

// Parse returns the record's key, and its values in canonical form.
func (in Request) Parse() (Key, []string, error) {
	name, err := record.ParseName(in.Name)
	if err != nil {
		return Key{}, nil, api.Invalid("%s", err)
	}
	t, err := record.ParseType(in.Type)
	if err != nil {
		return Key{}, nil, api.Invalid("%s", err)
	}
	values, err := t.ParseValues(in.Values)
	if err != nil {
		return Key{}, nil, api.Invalid("%s", err)
	} else if t == record.TXT && len(values) == 0 {
		return Key{}, nil, api.Invalid("a TXT set is shared, so name the one value that you mean")
	}
	return KeyOf(name, t, values...), values, nil
}

// change runs a mutation of the record that a request names.
func change(c *api.Change, in Request, fn func(Key, []string) (Record, error)) (Record, error) {
	key, values, err := in.Parse()
	if err != nil {
		return Record{}, err
	}
	c.Subject = key.String()
	r, err := fn(key, values)
	return r, api.IfMissing(told(err), api.NotFound("the ledger has no %s; `regent dns list` shows what it has", key))
}

func (l *Ledger) setRecord(ctx context.Context, c *api.Change, in Request) (Record, error) {
	return change(c, in, func(key Key, values []string) (Record, error) {
		return l.Want(ctx, c.Tx, Wish{Name: key.Name, Type: key.Type, Values: values, Holder: Manual})
	})
}

func (l *Ledger) adoptRecord(ctx context.Context, c *api.Change, in Request) (Record, error) {
	return change(c, in, func(key Key, values []string) (Record, error) {
		if len(values) == 0 {
			return Record{}, api.Invalid("values must be those that the record has now")
		}
		return l.Adopt(ctx, c.Tx, key, values)
	})
}

func (l *Ledger) deleteRecord(ctx context.Context, c *api.Change, in Request) (Record, error) {
	return changeWhole(c, in, func(key Key) (Record, error) { return l.Withdraw(ctx, c.Tx, key, Manual) })
}

func (l *Ledger) releaseRecord(ctx context.Context, c *api.Change, in Request) (Record, error) {
	return changeWhole(c, in, func(key Key) (Record, error) { return l.Release(ctx, c.Tx, key) })
}

// changeWhole refuses values, lest one address be named and all be deleted.
func changeWhole(c *api.Change, in Request, fn func(Key) (Record, error)) (Record, error) {
	return change(c, in, func(key Key, values []string) (Record, error) {
		if key.Type != record.TXT && len(values) > 0 {
			return Record{}, api.Invalid("this applies to the whole %s record, so give no values; to drop one, set the others", key.Type)
		}
		return fn(key)
	})
}

type recordFilter struct {
	api.Search
	Zone string `param:"zone" json:"-"`
	Name string `param:"name" json:"-"`
}

func (l *Ledger) listRecords(ctx context.Context, c *api.Call, in recordFilter) (list api.List[Record], err error) {
	var zone Zone
	var name record.Name
	if in.Zone != "" {
		if zone, err = l.find(ctx, zoneRef{in.Zone}); err != nil {
			return list, err
		}
	}
	if in.Name != "" {
		if name, err = record.ParseName(in.Name); err != nil {
			return list, api.Invalid("%s", err)
		}
	}
	after := append(strings.SplitN(in.Cursor, " ", 3), "", "")
	records, err := l.read(ctx, c.DB, `(name, type, text) > ($1, $2, $3) AND $4 IN ('', zone) AND $5 IN ('', name) AND strpos(name, $7) > 0 ORDER BY name, type, text LIMIT $6`,
		after[0], after[1], after[2], zone.Name, name, in.Fetch(), in.Contains)
	if err == nil {
		err = l.schedule(ctx, records)
	}
	return api.NewList(records, in.Page, func(r Record) string { return string(r.Name) + " " + string(r.Type) + " " + r.Text }), err
}

// schedule says when each record is really tried next: a blocked one at its
// zone's next scan, and none while the provider is paused.
func (l *Ledger) schedule(ctx context.Context, records []Record) error {
	zones, err := authority.All[Zone](ctx, l.config.DB, `SELECT * FROM dns_zones`)
	byName := map[record.Name]Zone{}
	for _, zone := range zones {
		byName[zone.Name] = zone
	}
	for i := range records {
		r, zone := &records[i], byName[records[i].Zone]
		if r.NextAttempt == nil && r.State.Blocked() {
			r.NextAttempt = &zone.NextScan
		}
		if r.NextAttempt != nil && zone.PausedUntil != nil && zone.PausedUntil.After(*r.NextAttempt) {
			r.NextAttempt = zone.PausedUntil
		}
	}
	return err
}

type nameRef struct {
	Name string `param:"name" json:"-"`
}

func (l *Ledger) showName(ctx context.Context, _ *api.Call, in nameRef) (api.List[record.Set], error) {
	name, err := record.ParseName(in.Name)
	if err != nil {
		return api.List[record.Set]{}, api.NotFound("%s", err)
	}
	_, sets, err := l.LookUp(ctx, name)
	return api.List[record.Set]{Items: sets}, told(err)
}
