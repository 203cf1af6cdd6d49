package dns

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	wire "github.com/miekg/dns"

	"github.com/regent/regent/dns/record"
)

// Nameservers returns the HOST:PORT of each server that answers for a zone.
type Nameservers func(ctx context.Context, zone record.Name) ([]string, error)

// Delegated asks the system's resolver where the world finds a zone.
func Delegated(ctx context.Context, zone record.Name) (servers []string, err error) {
	found, err := net.DefaultResolver.LookupNS(ctx, zone.Absolute())
	for _, ns := range found {
		servers = append(servers, net.JoinHostPort(ns.Host, "53"))
	}
	return servers, err
}

// At returns the same servers for every zone, and asks no resolver.
func At(servers ...string) Nameservers {
	return func(context.Context, record.Name) ([]string, error) { return servers, nil }
}

// AwaitServed returns once all of a zone's servers answer with the record's
// wanted values. A provider accepts a change some time before they do.
func (find Nameservers) AwaitServed(ctx context.Context, r Record) error {
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := find.serve(ctx, r)
		if last == nil || ctx.Err() == nil {
			last = err
		}
		return struct{}{}, err
	}, backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 2, MaxInterval: 2 * time.Second}), backoff.WithMaxElapsedTime(0))
	if err != nil {
		return fmt.Errorf("%s is at the provider, but not served; check that %s is delegated to it: %w", r.Key, r.Zone, last)
	}
	return nil
}

func (find Nameservers) serve(ctx context.Context, r Record) error {
	servers, err := find(ctx, r.Zone)
	if err != nil {
		return err
	}
	question := new(wire.Msg).SetQuestion(r.Name.Absolute(), wire.StringToType[string(r.Type)])
	question.RecursionDesired = false
	for _, server := range servers {
		reply, _, err := (&wire.Client{Net: "tcp"}).ExchangeContext(ctx, question, server) // TCP, since a shared set may be large
		if err != nil {
			return err
		}
		var values []string
		for _, rr := range reply.Answer {
			if rr.Header().Rrtype == question.Question[0].Qtype {
				values = append(values, r.Type.Listed(strings.Trim(strings.TrimPrefix(rr.String(), rr.Header().String()), `"`)))
			}
		}
		if served := r.share(record.Set{Values: record.Sorted(values)}); !slices.Equal(served, r.Wanted) {
			return fmt.Errorf("%s answers %q", server, served)
		}
	}
	return nil
}
