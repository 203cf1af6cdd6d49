package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/smithy-go"
	"github.com/libdns/libdns"
	"github.com/libdns/route53"

	"github.com/regent/regent/dns/record"
)

const (
	route53Endpoint = "https://route53.amazonaws.com"
	route53Region   = "us-east-1"
	route53Page     = 300 // the most that it gives
	route53NamePage = 10
)

// route53Adapter lists and writes through the SDK, because libdns/route53 sees
// no alias and overwrites what it finds. That library handles challenges.
type route53Adapter struct {
	api     *sdk.Client
	library *route53.Provider
	zoneID  string
	gate    gate
}

func newRoute53(settings Settings, gate gate) (*route53Adapter, error) {
	endpoint := route53Endpoint
	if gate.simulator != nil {
		endpoint = gate.simulator.String()
	}
	library, err := newRoute53Library(settings, endpoint)
	return &route53Adapter{library: library, zoneID: settings["hosted_zone_id"], gate: gate, api: sdk.New(sdk.Options{
		Region:       route53Region,
		BaseEndpoint: &endpoint,
		Credentials:  credentials.NewStaticCredentialsProvider(settings["access_key_id"], settings["secret_access_key"], ""),
		HTTPClient:   gate,
		Retryer:      aws.NopRetryer{},
	})}, err
}

// sets reads the sets at name, or all of them if it is empty.
func (a *route53Adapter) sets(ctx context.Context, name record.Name) (sets []types.ResourceRecordSet, err error) {
	in := &sdk.ListResourceRecordSetsInput{HostedZoneId: &a.zoneID, MaxItems: aws.Int32(route53Page)}
	if name != "" {
		in.StartRecordName, in.MaxItems = aws.String(strings.Replace(name.Absolute(), "*", `\052`, 1)), aws.Int32(route53NamePage)
	}
	for {
		page, err := a.api.ListResourceRecordSets(ctx, in)
		if err != nil {
			return nil, route53Error(err)
		}
		for _, set := range page.ResourceRecordSets {
			if name != "" && record.Listed(aws.ToString(set.Name)) != name { // the name is only where the list starts
				return sets, nil
			}
			sets = append(sets, set)
		}
		switch {
		case page.MaxItems == nil || page.IsTruncated && page.NextRecordName == nil || len(sets) > maxRecords:
			return nil, &Error{Category: BadReply} // the SDK takes an empty body for an empty zone
		case !page.IsTruncated:
			return sets, nil
		}
		in.StartRecordName, in.StartRecordType, in.StartRecordIdentifier = page.NextRecordName, page.NextRecordType, page.NextRecordIdentifier
	}
}

func (a *route53Adapter) GetRecords(ctx context.Context, zone string) ([]libdns.Record, error) {
	return a.lookUp(ctx, zone, "")
}

func (a *route53Adapter) lookUp(ctx context.Context, zone string, name record.Name) (records []libdns.Record, err error) {
	sets, err := a.sets(ctx, name)
	if err != nil {
		return nil, err
	}
	// Only the SOA shows that the ID is this zone's, and not its parent's.
	apex := record.Listed(zone)
	if (name == "" || name == apex) && !slices.ContainsFunc(sets, func(s types.ResourceRecordSet) bool {
		return s.Type == types.RRTypeSoa && record.Listed(aws.ToString(s.Name)) == apex
	}) {
		return nil, &Error{Category: NoZone}
	}
	for _, set := range sets {
		records = append(records, fromRoute53(set)...)
	}
	return records, nil
}

func (a *route53Adapter) AppendRecords(ctx context.Context, zone string, records []libdns.Record) ([]libdns.Record, error) {
	if records[0].RR().Type == string(record.TXT) {
		return records, a.changeText(ctx, zone, records[0], true)
	}
	return records, a.send(ctx, nil, toRoute53(zone, records))
}

func (a *route53Adapter) DeleteRecords(ctx context.Context, zone string, records []libdns.Record) ([]libdns.Record, error) {
	if records[0].RR().Type == string(record.TXT) {
		return records, a.changeText(ctx, zone, records[0], false)
	}
	return records, a.replace(ctx, zone, records, nil)
}

// replace reads the set again, since a DELETE must spell it as it is stored.
func (a *route53Adapter) replace(ctx context.Context, zone string, old, next []libdns.Record) error {
	stored, err := a.plainSet(ctx, zone, old[0].RR())
	if err != nil {
		return err
	}
	if stored == nil || aws.ToInt64(stored.TTL) != int64(old[0].RR().TTL.Seconds()) || !slices.Equal(data(fromRoute53(*stored)), data(old)) {
		return &Error{Category: Conflict}
	}
	return a.send(ctx, stored, toRoute53(zone, next))
}

// plainSet returns the set that rr belongs in, if there is one, and refuses one
// that is an alias or has a routing policy.
func (a *route53Adapter) plainSet(ctx context.Context, zone string, rr libdns.RR) (*types.ResourceRecordSet, error) {
	sets, err := a.sets(ctx, record.Listed(libdns.AbsoluteName(rr.Name, zone)))
	i := slices.IndexFunc(sets, func(s types.ResourceRecordSet) bool { return string(s.Type) == rr.Type })
	switch {
	case i < 0:
		return nil, err
	case route53Policy(sets[i]) != "":
		return nil, &Error{Category: Conflict}
	}
	return &sets[i], nil
}

// send deletes old and creates next in one batch. Route 53 applies it whole, and
// only if old matches exactly and nothing else stands in the way of next.
func (a *route53Adapter) send(ctx context.Context, old, next *types.ResourceRecordSet) error {
	changes := slices.DeleteFunc([]types.Change{
		{Action: types.ChangeActionDelete, ResourceRecordSet: old},
		{Action: types.ChangeActionCreate, ResourceRecordSet: next},
	}, func(c types.Change) bool { return c.ResourceRecordSet == nil })
	reply, err := a.api.ChangeResourceRecordSets(ctx, &sdk.ChangeResourceRecordSetsInput{HostedZoneId: &a.zoneID, ChangeBatch: &types.ChangeBatch{Changes: changes}})
	if err == nil && reply.ChangeInfo == nil {
		return &Error{Category: BadReply, Uncertain: true}
	}
	return route53Error(err)
}

func toRoute53(zone string, records []libdns.Record) *types.ResourceRecordSet {
	if len(records) == 0 {
		return nil
	}
	first := records[0].RR()
	set := &types.ResourceRecordSet{Name: aws.String(libdns.AbsoluteName(first.Name, zone)), Type: types.RRType(first.Type), TTL: aws.Int64(int64(first.TTL.Seconds()))}
	for _, r := range records {
		value := r.RR().Data
		if set.Type == types.RRTypeTxt {
			value = `"` + value + `"`
		}
		set.ResourceRecords = append(set.ResourceRecords, types.ResourceRecord{Value: &value})
	}
	return set
}

func fromRoute53(set types.ResourceRecordSet) (records []libdns.Record) {
	rr := libdns.RR{Name: record.Listed(aws.ToString(set.Name)).Absolute(), Type: string(set.Type), TTL: time.Duration(aws.ToInt64(set.TTL)) * time.Second}
	if rr.Data = route53Policy(set); rr.Data != "" {
		records = append(records, special(rr))
	}
	for _, r := range set.ResourceRecords {
		if rr.Data = aws.ToString(r.Value); set.Type == types.RRTypeTxt {
			rr.Data = strings.TrimSuffix(strings.TrimPrefix(rr.Data, `"`), `"`)
		}
		records = append(records, rr)
	}
	return records
}

// route53Policy says what makes a set more than a list of values, if anything does.
func route53Policy(set types.ResourceRecordSet) string {
	switch {
	case set.AliasTarget != nil:
		return "alias to " + aws.ToString(set.AliasTarget.DNSName)
	case set.SetIdentifier != nil || set.HealthCheckId != nil || set.TrafficPolicyInstanceId != nil:
		return fmt.Sprintf("routing policy %q", aws.ToString(set.SetIdentifier))
	}
	return ""
}

var route53Codes = map[string]Category{
	"Throttling":              Throttled,
	"ThrottlingException":     Throttled,
	"PriorRequestNotComplete": Throttled,
	"NoSuchHostedZone":        NoZone,
	"InvalidChangeBatch":      Conflict,
}

func route53Error(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return &Error{Category: BadReply}
	}
	write, status := operation.Operation() == "ChangeResourceRecordSets", 0
	if reply, ok := errors.AsType[interface {
		error
		HTTPStatusCode() int
	}](err); ok {
		status = reply.HTTPStatusCode()
	}
	refusal, refused := errors.AsType[smithy.APIError](err)
	switch {
	case status == 0 || status >= 500:
		return unanswered(err, write)
	case !refused || status < 400:
		return &Error{Category: BadReply, Uncertain: write}
	case route53Codes[refusal.ErrorCode()] != "":
		return &Error{Category: route53Codes[refusal.ErrorCode()]}
	case status == 401 || status == 403:
		return &Error{Category: Denied}
	}
	return &Error{Category: Rejected}
}
