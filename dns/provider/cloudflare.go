package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/libdns/cloudflare"
	"github.com/libdns/libdns"

	"github.com/regent/regent/dns/record"
)

const (
	// cloudflarePage replaces the library's 100, at which a large zone would
	// not be read within Timeout.
	cloudflarePage = 1000
	// cloudflareBan is how long Cloudflare refuses an account that is over its limit.
	cloudflareBan = 5 * time.Minute
)

// cloudflareAdapter is libdns/cloudflare, watched through its one hook. It uses
// only append and delete, since set overwrites whatever it finds.
type cloudflareAdapter struct {
	library *cloudflare.Provider
	gate    gate
}

func newCloudflare(settings Settings, gate gate) *cloudflareAdapter {
	a := &cloudflareAdapter{gate: gate}
	a.library = &cloudflare.Provider{APIToken: settings["api_token"], HTTPClient: a}
	return a
}

// cloudflareCall is what the hook learns during one operation.
type cloudflareCall struct {
	name    record.Name // that is read or written, or empty for a whole listing
	ttl     int         // of the set that is written
	total   *int        // as the first page gave it
	wrote   bool
	failure *Error // which the library may drop
}

type cloudflareCallKey struct{}

func (call *cloudflareCall) run(ctx context.Context, zone string, fn func(ctx context.Context, zone string) error) error {
	err := fn(context.WithValue(ctx, cloudflareCallKey{}, call), strings.TrimSuffix(zone, "."))
	if call.failure == nil && err == nil {
		return nil
	}
	if call.failure == nil {
		call.failure = AsError(err)
	}
	call.failure.Uncertain = call.failure.Uncertain || call.wrote
	return call.failure
}

func (a *cloudflareAdapter) GetRecords(ctx context.Context, zone string) ([]libdns.Record, error) {
	return a.lookUp(ctx, zone, "")
}

func (a *cloudflareAdapter) lookUp(ctx context.Context, zone string, name record.Name) (records []libdns.Record, err error) {
	call := &cloudflareCall{name: name}
	err = call.run(ctx, zone, func(ctx context.Context, zone string) error {
		if records, err = a.library.GetRecords(ctx, zone); err == nil && len(records) != *call.total {
			return &Error{Category: BadReply}
		}
		return err
	})
	return records, err
}

func (a *cloudflareAdapter) AppendRecords(ctx context.Context, zone string, records []libdns.Record) ([]libdns.Record, error) {
	return records, a.replace(ctx, zone, nil, records)
}

func (a *cloudflareAdapter) DeleteRecords(ctx context.Context, zone string, records []libdns.Record) ([]libdns.Record, error) {
	return records, a.replace(ctx, zone, records, nil)
}

// replace goes value by value. It adds first, so that the name always resolves,
// unless the set is a CNAME, which cannot have two.
func (a *cloudflareAdapter) replace(ctx context.Context, zone string, old, next []libdns.Record) error {
	added, first := data(next), slices.Concat(old, next)[0].RR()
	// The library would turn on proxying, and the record would not read as Regent's own.
	if first.Type == string(record.CNAME) && len(added) > 0 && strings.HasSuffix(added[0], ".cfargotunnel.com") {
		return &Error{Category: Rejected}
	}
	only := func(these, others []libdns.Record) []libdns.Record {
		return slices.DeleteFunc(slices.Clone(these), func(r libdns.Record) bool { return slices.Contains(others, r) })
	}
	steps := []struct {
		do      func(context.Context, string, []libdns.Record) ([]libdns.Record, error)
		records []libdns.Record
	}{{a.library.AppendRecords, only(next, old)}, {a.library.DeleteRecords, only(old, next)}}
	if first.Type == string(record.CNAME) {
		slices.Reverse(steps)
	}
	call := &cloudflareCall{name: record.Listed(libdns.AbsoluteName(first.Name, zone)), ttl: int(first.TTL.Seconds())}
	return call.run(ctx, zone, func(ctx context.Context, zone string) error {
		for _, step := range steps {
			if _, err := step.do(ctx, zone, step.records); err != nil {
				return err
			}
		}
		return nil
	})
}

// Do is the library's hook.
func (a *cloudflareAdapter) Do(req *http.Request) (*http.Response, error) {
	call := req.Context().Value(cloudflareCallKey{}).(*cloudflareCall)
	if query := req.URL.Query(); query.Has("page") {
		query.Set("per_page", strconv.Itoa(cloudflarePage))
		if call.name != "" {
			query.Set("name", string(call.name))
		}
		req.URL.RawQuery = query.Encode()
	}
	reply, body, err := a.gate.send(req)
	if err != nil {
		call.failure = AsError(err)
	} else if failure := call.inspect(req, reply, body); failure != nil {
		call.failure = failure
	} else if req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, "/dns_records") {
		call.failure = call.screen(req, reply, body)
	}
	if call.failure != nil {
		return nil, call.failure
	}
	call.wrote = call.wrote || req.Method != http.MethodGet
	return reply, nil
}

// screen replaces a reply's records with what the library is to see of them.
func (call *cloudflareCall) screen(req *http.Request, reply *http.Response, body []byte) *Error {
	var page struct {
		Rows []cloudflareRow `json:"result"`
		Info json.RawMessage `json:"result_info"`
	}
	if json.Unmarshal(body, &page) != nil {
		return &Error{Category: BadReply}
	}
	for i, row := range page.Rows {
		page.Rows[i] = row.forLibrary()
	}
	if search := req.URL.Query(); !search.Has("page") && !call.mayDelete(search, page.Rows) {
		return &Error{Category: Conflict}
	}
	body, err := json.Marshal(page)
	if err != nil {
		return AsError(err)
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

type cloudflareEnvelope struct {
	Success bool
	Errors  []struct{ Code int }
	Info    *struct {
		PerPage int `json:"per_page"`
		Total   int `json:"total_count"`
	} `json:"result_info"`
}

// inspect finds what is wrong with a reply before the library sees it, which
// would lose the status, or panic on a page without its counts.
func (call *cloudflareCall) inspect(req *http.Request, reply *http.Response, body []byte) *Error {
	var envelope cloudflareEnvelope
	malformed := json.Unmarshal(body, &envelope) != nil
	write, info := req.Method != http.MethodGet, envelope.Info
	switch {
	case reply.StatusCode >= http.StatusInternalServerError:
		return &Error{Category: Unavailable, Uncertain: write}
	case reply.StatusCode >= http.StatusBadRequest:
		return envelope.refusal(req, reply)
	case malformed || !envelope.Success:
		return &Error{Category: BadReply, Uncertain: write}
	case strings.HasSuffix(req.URL.Path, "/zones") && info != nil && info.Total != 1:
		return &Error{Category: NoZone}
	case !req.URL.Query().Has("page"):
		return nil
	// Pages are counted off, so a zone that changes under a listing can hide a record.
	case info == nil || info.PerPage < 1 || info.Total > maxRecords || call.total != nil && *call.total != info.Total:
		return &Error{Category: BadReply}
	}
	call.total = &info.Total
	return nil
}

func (e cloudflareEnvelope) refusal(req *http.Request, reply *http.Response) *Error {
	has := func(codes ...int) bool {
		return slices.ContainsFunc(e.Errors, func(e struct{ Code int }) bool { return slices.Contains(codes, e.Code) })
	}
	switch status := reply.StatusCode; {
	case status == http.StatusTooManyRequests:
		wait := cloudflareBan
		if seconds, err := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16); err == nil {
			wait = time.Duration(seconds) * time.Second
		}
		return &Error{Category: Throttled, RetryAfter: wait}
	case status == http.StatusUnauthorized || status == http.StatusForbidden || has(6003):
		return &Error{Category: Denied}
	case has(81053, 81054, 81057, 81058) || status == http.StatusNotFound && req.Method == http.MethodDelete:
		return &Error{Category: Conflict}
	case status == http.StatusNotFound:
		return &Error{Category: NoZone}
	}
	return &Error{Category: Rejected}
}
