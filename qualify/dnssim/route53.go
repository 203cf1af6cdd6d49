package dnssim

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/regent/regent/dns/record"
)

const route53Page = 300

var route53Faults = map[Fault]refusal{
	Deny:     {http.StatusForbidden, "AccessDenied", "the policy does not allow this"},
	Throttle: {http.StatusBadRequest, "Throttling", "Rate exceeded"},
	Fail:     {http.StatusInternalServerError, "InternalFailure", "internal error"},
}

type route53Set struct {
	Name          string
	Type          record.Type
	SetIdentifier string         `xml:",omitempty"`
	TTL           int            `xml:",omitempty"`
	Records       []route53Value `xml:"ResourceRecords>ResourceRecord"`
	AliasTarget   *route53Alias
}

type (
	route53Value struct{ Value string }
	route53Alias struct{ DNSName string }
)

type route53Listing struct {
	XMLName              xml.Name     `xml:"ListResourceRecordSetsResponse"`
	Sets                 []route53Set `xml:"ResourceRecordSets>ResourceRecordSet"`
	IsTruncated          bool
	NextRecordName       string      `xml:",omitempty"`
	NextRecordType       record.Type `xml:",omitempty"`
	NextRecordIdentifier string      `xml:",omitempty"`
	MaxItems             int
}

type route53Change struct {
	Action string
	Set    route53Set `xml:"ResourceRecordSet"`
}

type route53Accepted struct {
	XMLName xml.Name `xml:"ChangeResourceRecordSetsResponse"`
	ID      string   `xml:"ChangeInfo>Id"`
	Status  string   `xml:"ChangeInfo>Status"`
}

func (s *Simulator) routeRoute53(mux *http.ServeMux) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		var reply any
		body, err := io.ReadAll(r.Body)
		switch z := s.zoneByID(r.PathValue("zone")); {
		case err != nil || !s.signed(r, body):
			err = refusal{http.StatusForbidden, "SignatureDoesNotMatch", "wrong signature in " + r.Header.Get("Authorization")}
		case z == nil:
			err = refusal{http.StatusNotFound, "NoSuchHostedZone", "no such zone"}
		case r.Method == http.MethodGet:
			reply, err = s.route53List(r, z)
		default:
			reply, err = route53Accepted{ID: "/change/C1", Status: "PENDING"}, s.route53Change(body, z)
		}
		w.Header().Set("Content-Type", "text/xml")
		respond(w, err, route53Faults, func(refused refusal) {
			w.WriteHeader(refused.status)
			_ = xml.NewEncoder(w).Encode(struct {
				XMLName xml.Name `xml:"ErrorResponse"`
				Code    string   `xml:"Error>Code"`
				Message string   `xml:"Error>Message"`
			}{Code: refused.code, Message: refused.message})
		}, func() { _ = xml.NewEncoder(w).Encode(reply) })
	}
	mux.HandleFunc("/2013-04-01/hostedzone/{zone}/rrset", serve)
	mux.HandleFunc("/2013-04-01/hostedzone/{zone}/rrset/{$}", serve)
}

// signed signs the same request again, and compares.
func (s *Simulator) signed(r *http.Request, body []byte) bool {
	_, names, _ := strings.Cut(r.Header.Get("Authorization"), "SignedHeaders=")
	names, _, _ = strings.Cut(names, ",")
	again, err := http.NewRequestWithContext(r.Context(), r.Method, "http://"+r.Host+r.RequestURI, bytes.NewReader(body))
	if err != nil {
		return false
	}
	for name := range strings.SplitSeq(names, ";") {
		if value := r.Header.Get(name); value != "" {
			again.Header.Set(name, value)
		}
	}
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	err = signer.NewSigner().SignHTTP(r.Context(), aws.Credentials{AccessKeyID: s.accessKey, SecretAccessKey: s.secret}, again, fmt.Sprintf("%x", sha256.Sum256(body)), "route53", "us-east-1", at)
	return err == nil && again.Header.Get("Authorization") == r.Header.Get("Authorization")
}

func (s *Simulator) route53List(r *http.Request, z *zone) (route53Listing, error) {
	start, t := record.Listed(r.FormValue("name")), record.Type(r.FormValue("type"))
	size, _ := strconv.Atoi(r.FormValue("maxitems"))
	page := route53Listing{MaxItems: min(cmp.Or(max(size, 0), route53Page), route53Page)}
	s.mu.Lock()
	page.MaxItems = min(page.MaxItems, s.pageSize)
	call := Call{Zone: z.name, Name: start, Page: 1}
	if t != "" { // it continues a listing
		call.Name, call.Page = "", 1+max(1, z.from(start, t, "")/page.MaxItems)
	}
	s.mu.Unlock()
	err := s.perform(call, func() error {
		var last Entry
		for _, e := range z.entries[z.from(cmp.Or(start, z.name), t, r.FormValue("identifier")):] {
			if !sameSet(e, last) {
				name := strings.Replace(e.Name.Absolute(), "*", `\052`, 1)
				if len(page.Sets) == page.MaxItems {
					page.IsTruncated, page.NextRecordName, page.NextRecordType, page.NextRecordIdentifier = true, name, e.Type, e.SetID
					break
				}
				page.Sets = append(page.Sets, route53Set{Name: name, Type: e.Type, SetIdentifier: e.SetID})
			}
			if set := &page.Sets[len(page.Sets)-1]; e.Alias {
				set.AliasTarget = &route53Alias{e.Value}
			} else {
				set.TTL, set.Records = e.TTL, append(set.Records, route53Value{e.Value})
			}
			last = e
		}
		return nil
	})
	return page, err
}

func sameSet(a, b Entry) bool { return a.Name == b.Name && a.Type == b.Type && a.SetID == b.SetID }

// route53Change applies a batch whole or not at all.
func (s *Simulator) route53Change(body []byte, z *zone) error {
	var batch struct {
		Changes []route53Change `xml:"ChangeBatch>Changes>Change"`
	}
	if xml.Unmarshal(body, &batch) != nil || len(batch.Changes) == 0 {
		return refusal{http.StatusBadRequest, "InvalidInput", "the batch is not valid"}
	}
	first, last := batch.Changes[0], batch.Changes[len(batch.Changes)-1]
	removes := first.Action == "DELETE" && (len(batch.Changes) == 1 || len(last.Set.Records) <= len(first.Set.Records))
	return s.perform(Call{Zone: z.name, Name: record.Listed(first.Set.Name), Type: first.Set.Type, Write: true, Removes: removes}, func() error {
		draft := &zone{z.name, slices.Clone(z.entries)}
		for _, change := range batch.Changes {
			if why := change.apply(draft); why != "" {
				return refusal{http.StatusBadRequest, "InvalidChangeBatch", why}
			}
		}
		z.entries = draft.entries
		return nil
	})
}

// apply makes one change, or says why not.
func (c route53Change) apply(z *zone) string {
	like := Entry{Name: record.Listed(c.Set.Name), Type: c.Set.Type, TTL: c.Set.TTL, SetID: c.Set.SetIdentifier}
	inSet := func(e Entry) bool { return sameSet(e, like) }
	stored, others := where(z.at(like.Name), inSet), slices.DeleteFunc(z.at(like.Name), inSet)
	var given []Entry
	for _, r := range c.Set.Records {
		like.Value = r.Value
		given = append(given, like)
	}
	switch {
	case !like.Name.In(z.name) || len(given) == 0 || len(spelling(given)) != len(given):
		return "the set is outside the zone, is empty, or repeats a value"
	case c.Action == "DELETE" && !slices.Equal(spelling(stored), spelling(given)):
		return "the set to delete is not there, or has other values"
	case c.Action == "DELETE":
		given = nil
	case c.Action == "CREATE" && len(stored) > 0 || slices.ContainsFunc(others, ofType(like.Type)):
		return "a set of this name and type exists"
	case clashes(others, like.Type):
		return "a CNAME cannot share its name"
	}
	z.put(like.Name, append(others, given...))
	return ""
}

func spelling(entries []Entry) (values []string) {
	for _, e := range entries {
		values = append(values, fmt.Sprint(e.TTL, e.Alias, e.Value))
	}
	return record.Sorted(values)
}
