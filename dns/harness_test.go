package dns_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	wire "github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/ops/regenttest/ledgertest"
	"github.com/regent/regent/qualify/dnssim"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

const one, two, three, theirs = "192.0.2.1", "192.0.2.2", "192.0.2.3", "198.51.100.9"

// backend is a provider as its other users, and bad luck, see it.
type backend interface {
	Settings(provider.Kind, record.Name) provider.Settings
	Add(dnssim.Entry)
	Remove(record.Name, record.Type)
	Misbehave(func(dnssim.Call) dnssim.Fault)
	Land()
	TakeCounts() dnssim.Counts
}

// story is one case, with a zone to itself. It runs the leader's passes by hand.
type story struct {
	*testing.T
	backend
	bench      *ledgertest.Bench
	kind       provider.Kind
	zone       record.Name
	nameserver string
}

type chapter struct {
	name string
	tell func(*story)
	only []provider.Kind // if it is about what some providers have
}

// conform runs each chapter against the real adapter of each provider.
func conform(t *testing.T, chapters []chapter) {
	var zones []record.Name
	for i := range chapters {
		zones = append(zones, record.Name(fmt.Sprintf("example%d.test", i)))
	}
	for _, kind := range provider.Kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			bench := ledgertest.Start(t)
			base := story{backend: bench.Sim, bench: bench, kind: kind, nameserver: bench.Sim.Nameserver}
			if kind == provider.RFC2136 {
				b := startBIND(t, zones...)
				base.backend, base.nameserver = b, b.address
			}
			for i, c := range chapters {
				if c.only != nil && !slices.Contains(c.only, kind) {
					continue
				}
				t.Run(c.name, func(t *testing.T) {
					s := base
					s.T, s.zone = t, zones[i]
					s.Misbehave(nil)
					bench.Sim.AddZone(s.zone)
					bench.Sim.LimitPages(1000)
					bench.Exec(t, `DELETE FROM dns_records`)
					bench.AddZone(t, s.zone, kind, s.Settings(kind, s.zone))
					c.tell(&s)
				})
			}
		})
	}
}

func (s *story) name(label string) record.Name { return record.Name(label) + "." + s.zone }

func (s *story) want(label string, kind record.Type, values ...string) dns.Key {
	s.Helper()
	return s.bench.Want(s.T, s.name(label), kind, values...)
}

// own is want for a record that is then published.
func (s *story) own(label string, kind record.Type, values ...string) dns.Key {
	s.Helper()
	key := s.want(label, kind, values...)
	s.publish()
	s.is(key, dns.Synced)
	return key
}

func (s *story) withdraw(key dns.Key) {
	s.Helper()
	s.bench.Must(s.T, func(ctx context.Context, tx *authority.Tx) error {
		_, err := s.bench.Ledger.Withdraw(ctx, tx, key, dns.Manual)
		return err
	})
}

func (s *story) adopt(key dns.Key, shown ...string) error {
	return s.bench.Write(s.Context(), func(ctx context.Context, tx *authority.Tx) error {
		_, err := s.bench.Ledger.Adopt(ctx, tx, key, shown)
		return err
	})
}

func (s *story) release(key dns.Key) error {
	return s.bench.Write(s.Context(), func(ctx context.Context, tx *authority.Tx) error {
		_, err := s.bench.Ledger.Release(ctx, tx, key)
		return err
	})
}

func (s *story) byHand(label string, kind record.Type, value string) {
	s.Add(dnssim.Entry{Name: s.name(label), Type: kind, TTL: 60, Value: value})
}

func (s *story) publish() {
	s.Helper()
	require.NoError(s, s.bench.Ledger.Publish(s.Context(), s.bench.Leading(s.T)))
}

// scan is a scan, and the pass that it wakes.
func (s *story) scan() {
	s.Helper()
	require.NoError(s, s.bench.Ledger.Scan(s.Context(), s.bench.Leading(s.T), s.zone))
	s.publish()
}

// after moves the ledger's times, as if that long had passed.
func (s *story) after(interval string) {
	s.Helper()
	s.bench.Exec(s.T, `WITH z AS (UPDATE dns_zones SET paused_until = paused_until - $1::interval)
		UPDATE dns_records SET sent_at = sent_at - $1::interval, next_attempt = next_attempt - $1::interval, doubt_until = doubt_until - $1::interval`, interval)
}

// settle runs passes a minute apart, until no record is due.
func (s *story) settle() {
	s.Helper()
	for range 5 {
		s.after("1 minute")
		s.publish()
		due, err := authority.Value[int](s.Context(), s.bench.DB, `SELECT count(next_attempt) FROM dns_records`)
		if require.NoError(s, err); due == 0 {
			return
		}
	}
	s.Fatal("the ledger does not settle")
}

func (s *story) is(key dns.Key, state dns.State) dns.Record {
	s.Helper()
	r, err := s.bench.Ledger.Get(s.Context(), s.bench.DB, key)
	require.NoError(s, err)
	require.Equal(s, state, r.State, "%s: %s", key, r.LastError)
	return r
}

func (s *story) isForgotten(key dns.Key) {
	s.Helper()
	_, err := s.bench.Ledger.Get(s.Context(), s.bench.DB, key)
	require.ErrorIs(s, err, authority.ErrNoRows)
}

// serves asks the name server, which owes nothing to the adapter.
func (s *story) serves(label string, kind record.Type, want ...string) {
	s.Helper()
	require.ElementsMatch(s, want, served(s.T, s.nameserver, s.name(label), kind), label)
}

func served(t *testing.T, nameserver string, name record.Name, kind record.Type) (values []string) {
	t.Helper()
	qtype := wire.StringToType[string(kind)]
	reply, _, err := (&wire.Client{Net: "tcp", Timeout: regenttest.Patience}).Exchange(new(wire.Msg).SetQuestion(name.Absolute(), qtype), nameserver)
	require.NoError(t, err)
	for _, rr := range reply.Answer {
		if rr.Header().Rrtype == qtype {
			values = append(values, strings.TrimPrefix(rr.String(), rr.Header().String()))
		}
	}
	return values
}

func (s *story) writesNothing(fn func()) {
	s.Helper()
	s.TakeCounts()
	fn()
	require.Zero(s, s.TakeCounts().Writes)
}

func (s *story) alert(key dns.Key) string {
	message, _ := s.bench.Alerts.Load(key.String())
	return message.(string)
}

// onWrites picks a fault for each write, and lets reads be.
func onWrites(choose func() dnssim.Fault) func(dnssim.Call) dnssim.Fault {
	return func(call dnssim.Call) dnssim.Fault {
		if call.Write {
			return choose()
		}
		return dnssim.None
	}
}

func always(fault dnssim.Fault) func() dnssim.Fault { return func() dnssim.Fault { return fault } }
