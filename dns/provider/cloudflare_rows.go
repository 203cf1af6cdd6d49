package provider

import (
	"net/url"
	"slices"
	"strings"

	"github.com/regent/regent/dns/record"
)

// AutomaticTTL is what Cloudflare's proxied records read as.
const AutomaticTTL = 1

// cloudflareRow is as much of a record as the library is shown.
type cloudflareRow struct {
	ID      string      `json:"id"`
	Name    string      `json:"name"`
	Type    record.Type `json:"type"`
	Content string      `json:"content"`
	TTL     int         `json:"ttl"`
	Proxied bool        `json:"proxied"`
}

// forLibrary keeps one foreign record from failing a whole listing, as a NAPTR
// does: the library parses no type that is in lower case. It also hides the
// proxied flag, so that goes into the TTL.
func (row cloudflareRow) forLibrary() cloudflareRow {
	if _, err := record.ParseType(string(row.Type)); err != nil {
		row.Type = record.Type(strings.ToLower(string(row.Type)))
	}
	if row.Proxied {
		row.TTL = AutomaticTTL
	}
	return row
}

// mayDelete checks the search that begins a deletion, since the library deletes
// all that it finds. Only among TXT records does it pick out the value itself.
func (call *cloudflareCall) mayDelete(search url.Values, found []cloudflareRow) bool {
	t := record.Type(search.Get("type"))
	return !slices.ContainsFunc(found, func(row cloudflareRow) bool {
		return record.Listed(row.Name) != call.name || row.Type != t ||
			t != record.TXT && (row.TTL != call.ttl || t.Listed(row.Content) != search.Get("content.exact"))
	})
}
