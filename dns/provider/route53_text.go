package provider

import (
	"context"
	"errors"
	"log/slog"
	"net/http/httptrace"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/smithy-go"
	"github.com/libdns/libdns"
	"github.com/libdns/route53"
)

// awsEnvironment guards the process's AWS_* variables, which are the only way
// to configure libdns/route53.
var awsEnvironment sync.Mutex

// newRoute53Library first takes all ambient AWS configuration from the process.
// The library would load it, could ask the metadata service, and exits if a
// profile is broken.
func newRoute53Library(settings Settings, endpoint string) (*route53.Provider, error) {
	awsEnvironment.Lock()
	defer awsEnvironment.Unlock()
	own := map[string]string{
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_ENDPOINT_URL_ROUTE_53":   endpoint,
	}
	var err error
	for name, value := range own {
		err = errors.Join(err, os.Setenv(name, value))
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") && own[name] == "" {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	if err != nil {
		return nil, err
	}
	library := &route53.Provider{
		Region: route53Region, AccessKeyId: settings["access_key_id"], SecretAccessKey: settings["secret_access_key"], HostedZoneID: settings["hosted_zone_id"],
		MaxRetries: 1, // attempts, despite the name
		Logger:     slog.New(slog.DiscardHandler),
	}
	// Appending nothing sends nothing, and makes it read the environment now.
	_, err = library.AppendRecords(context.Background(), "", nil)
	return library, err
}

// changeText adds or removes one TXT value. The library does so for a challenge
// that is alone at its name. It re-encodes neighbours and adds by UPSERT, so all
// else goes in an exact batch that carries the other values as they are stored.
func (a *route53Adapter) changeText(ctx context.Context, zone string, value libdns.Record, add bool) error {
	stored, err := a.plainSet(ctx, zone, value.RR())
	if err != nil {
		return err
	}
	next := toRoute53(zone, []libdns.Record{value})
	var others []types.ResourceRecord
	if stored != nil {
		others = slices.DeleteFunc(slices.Clone(stored.ResourceRecords), func(r types.ResourceRecord) bool {
			return aws.ToString(r.Value) == *next.ResourceRecords[0].Value
		})
		next.TTL = stored.TTL
	}
	if present := stored != nil && len(others) < len(stored.ResourceRecords); present == add {
		return &Error{Category: Conflict}
	}
	if len(others) == 0 && strings.HasPrefix(*next.Name, "_acme-challenge.") {
		if err := a.changeChallenge(ctx, zone, value, add); !errors.Is(err, errBeyondLibrary) {
			return err
		}
	}
	switch {
	case add:
		next.ResourceRecords = append(others, next.ResourceRecords...)
	case len(others) == 0:
		next = nil
	default:
		next.ResourceRecords = others
	}
	return a.send(ctx, stored, next)
}

var errBeyondLibrary = errors.New("the zone is too large for the library, or has a record that it cannot parse")

// changeChallenge leaves a zone of several pages alone. The library would list
// them all for each value, and then write over what was added meanwhile.
func (a *route53Adapter) changeChallenge(ctx context.Context, zone string, value libdns.Record, add bool) (err error) {
	page, err := a.api.ListResourceRecordSets(ctx, &sdk.ListResourceRecordSetsInput{HostedZoneId: &a.zoneID, MaxItems: aws.Int32(route53Page)})
	if err != nil {
		return route53Error(err)
	} else if page.IsTruncated {
		return errBeyondLibrary
	}
	defer func() {
		if recover() != nil { // the library trusts each field of a reply to be there
			err = &Error{Category: BadReply, Uncertain: true}
		}
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The library has no HTTP hook, but each of its requests asks for a connection.
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) {
		if a.gate.budget.Wait(ctx) != nil {
			cancel()
		}
	}})
	change := a.library.DeleteRecords
	if add {
		change = a.library.AppendRecords
	}
	_, err = change(ctx, zone, []libdns.Record{value})
	if _, called := errors.AsType[*smithy.OperationError](err); err != nil && !called {
		return errBeyondLibrary
	}
	return route53Error(err)
}
