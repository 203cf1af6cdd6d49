// Package provider reads and writes a zone at Cloudflare, Route 53 or an
// RFC 2136 server. It knows nothing of ownership.
//
// A read is whole or it fails. A write is sent at most once, touches only the
// values that it names, and where the provider can check, lands only on the
// set that it expects. Every failure is an *Error, which holds no secret and
// says whether the write may have landed.
package provider

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/libdns/libdns"

	"github.com/regent/regent/dns/record"
)

const (
	// Timeout bounds one operation, with all its requests.
	Timeout = 20 * time.Second
	// maxRecords is ten times the default quota of the larger provider.
	maxRecords = 100_000
)

// adapter is libdns's interfaces, and the two things that they lack. Append
// creates a set that must be absent and delete removes one that must match,
// except that for TXT they add and remove one value.
type adapter interface {
	libdns.RecordGetter
	libdns.RecordAppender
	libdns.RecordDeleter
	// lookUp returns at least the records at one name.
	lookUp(ctx context.Context, zone string, name record.Name) ([]libdns.Record, error)
	// replace turns one set from exactly old into next.
	replace(ctx context.Context, zone string, old, next []libdns.Record) error
}

// special is a record that libdns has no form for, described in words.
type special libdns.RR

func (s special) RR() libdns.RR { return libdns.RR(s) }

// Client is one zone at its provider. It is safe for concurrent use.
type Client struct {
	zone    record.Name
	adapter adapter
}

// Listing is a zone's sets by name.
type Listing map[record.Name][]record.Set

// List reads the whole zone.
func (c *Client) List(ctx context.Context) (Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	records, err := c.adapter.GetRecords(ctx, c.zone.Absolute())
	if err != nil {
		return nil, err
	}
	return c.group(records), nil
}

// LookUp reads the sets at one name.
func (c *Client) LookUp(ctx context.Context, name record.Name) ([]record.Set, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	records, err := c.adapter.lookUp(ctx, c.zone.Absolute(), name)
	if err != nil {
		return nil, err
	}
	return c.group(records)[name], nil
}

// Check proves that the credentials can read this very zone.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.LookUp(ctx, c.zone)
	return err
}

// Apply sends a change, once. Success means only that the provider accepted it.
func (c *Client) Apply(ctx context.Context, change record.Change) (err error) {
	if !change.Name.In(c.zone) {
		return &Error{Category: Rejected}
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	zone, old, next := c.zone.Absolute(), c.records(change, change.From), c.records(change, change.To)
	switch {
	case len(old) == 0:
		_, err = c.adapter.AppendRecords(ctx, zone, next)
	case len(next) == 0:
		_, err = c.adapter.DeleteRecords(ctx, zone, old)
	default:
		err = c.adapter.replace(ctx, zone, old, next)
	}
	return err
}

func (c *Client) records(change record.Change, values []string) (records []libdns.Record) {
	for _, value := range values {
		if change.Type == record.CNAME {
			value += "."
		}
		records = append(records, libdns.RR{
			Name: libdns.RelativeName(string(change.Name), string(c.zone)), Type: string(change.Type), TTL: time.Duration(change.TTL) * time.Second, Data: value,
		})
	}
	return records
}

func (c *Client) group(records []libdns.Record) Listing {
	listing := Listing{}
	for _, r := range records {
		rr := r.RR()
		name, t, ttl := record.Listed(libdns.AbsoluteName(rr.Name, c.zone.Absolute())), record.Type(strings.ToUpper(rr.Type)), int(rr.TTL.Seconds())
		i := slices.IndexFunc(listing[name], func(s record.Set) bool { return s.Type == t })
		if i < 0 {
			i, listing[name] = len(listing[name]), append(listing[name], record.Set{Name: name, Type: t, TTL: ttl})
		}
		set := &listing[name][i]
		_, odd := r.(special)
		set.Special = set.Special || odd || t != record.TXT && set.TTL != ttl
		set.Values = append(set.Values, t.Listed(rr.Data))
	}
	for _, sets := range listing {
		slices.SortFunc(sets, func(a, b record.Set) int { return cmp.Compare(a.Type, b.Type) })
		for _, set := range sets {
			slices.Sort(set.Values)
		}
	}
	return listing
}

// data returns the records' values in canonical form.
func data(records []libdns.Record) []string {
	var values []string
	for _, r := range records {
		values = append(values, record.Type(r.RR().Type).Listed(r.RR().Data))
	}
	return record.Sorted(values)
}
