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
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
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

// changeText adds or removes one TXT value. The library does so while the value
// is alone. It would re-encode neighbours and does not find a wildcard's set, so
// those go in an exact batch that carries the other values as they are stored.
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
	switch present := stored != nil && len(others) < len(stored.ResourceRecords); {
	case present == add:
		return &Error{Category: Conflict}
	case len(others) == 0 && !strings.HasPrefix(*next.Name, "*"):
		return a.changeLoneText(ctx, zone, value, add)
	case add:
		next.ResourceRecords = append(others, next.ResourceRecords...)
	case len(others) == 0:
		next = nil
	default:
		next.ResourceRecords = others
	}
	return a.send(ctx, stored, next)
}

func (a *route53Adapter) changeLoneText(ctx context.Context, zone string, value libdns.Record, add bool) (err error) {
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
	return route53Error(err)
}
