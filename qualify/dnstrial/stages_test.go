package dnstrial

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/ops/regenttest/ledgertest"
	"github.com/regent/regent/ops/server"
	"github.com/regent/regent/qualify/dnssim"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// lab runs trials with one pair of ledgers, each in a zone of its own.
type lab struct {
	sim   *dnssim.Simulator
	ca    *dnssim.CA
	base  trial
	zones int
}

func newLab(t *testing.T) *lab {
	sim, providers := ledgertest.Simulator(t)
	ca, err := sim.StartCA()
	require.NoError(t, err)
	t.Cleanup(ca.Close)
	schema, err := server.Schema()
	require.NoError(t, err)
	l := &lab{sim: sim, ca: ca, base: trial{world: world{providers: providers, nameservers: dns.At(sim.Nameserver), ca: ca.URL, roots: ca.Roots}}}
	for _, k := range []**keeper{&l.base.own, &l.base.other} {
		*k, err = newKeeper(filepath.Join(t.TempDir(), "main"), postgrestest.URL(t), schema, providers, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, (*k).Close()) })
	}
	return l
}

func (l *lab) newTrial(kind provider.Kind) *trial {
	l.zones++
	t := l.base
	t.kind, t.zone = kind, record.Name(fmt.Sprintf("example%d.test", l.zones))
	t.name, t.settings = "trial."+t.zone, l.sim.Settings(kind, t.zone)
	l.sim.Misbehave(nil)
	l.ca.RateLimited.Store(false)
	l.sim.AddZone(t.zone)
	l.sim.Add(dnssim.Entry{Name: "mail." + t.zone, Type: record.A, TTL: 60, Value: "198.51.100.9"})
	return &t
}

// run calls begin as each stage starts, and returns the last stage that ended.
func (l *lab) run(ctx context.Context, t *trial, begin func(label string)) (last Stage) {
	_ = t.run(ctx, func(_ int, stage Stage) error {
		if last = stage; stage.Status == Running {
			begin(stage.Label)
		}
		return nil
	})
	return last
}

func TestTrials(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	when := func(fault dnssim.Fault, applies func(dnssim.Call) bool) func(*trial) {
		return func(t *trial) {
			l.sim.Misbehave(func(call dnssim.Call) dnssim.Fault {
				return map[bool]dnssim.Fault{true: fault}[call.Zone == t.zone && applies(call)]
			})
		}
	}
	// replacing has a write also take away the other values of its set.
	replacing := func(removes bool, kind record.Type, with ...string) func(*trial) {
		return when(dnssim.LoseReply, func(call dnssim.Call) bool {
			if !call.Write || call.Type != kind || call.Removes != removes || kind == record.TXT && len(l.sim.Entries(call.Zone)) < 2 {
				return false
			}
			l.sim.Remove(call.Name, kind)
			for _, value := range with {
				l.sim.Add(dnssim.Entry{Name: call.Name, Type: kind, TTL: 60, Value: value})
			}
			return true
		})
	}
	removals := func(call dnssim.Call) bool { return call.Removes }

	for _, c := range []struct {
		name, from, fails, why string
		misbehave              func(*trial)
	}{
		{"the listing is garbled", "zone", "zone", "bad-reply", when(dnssim.Garble, func(call dnssim.Call) bool { return call.Name == "" })},
		{"the token may only read", "create", "create", "denied", when(dnssim.Deny, func(call dnssim.Call) bool { return call.Write })},
		{"an update stores another value", "update", "update", "203.0.113.1", replacing(true, record.A, "203.0.113.1")},
		{"a read hides the record", "foreign-ledger", "foreign-ledger", "wrote to its name", func(t *trial) {
			var hidden atomic.Bool
			when(dnssim.Ignore, func(call dnssim.Call) bool { return call.Name == t.name && hidden.CompareAndSwap(false, true) })(t)
		}},
		{"deleting is forbidden", "delete", "delete", "denied", when(dnssim.Deny, removals)},
		{"the CA refuses", "certificate", "certificate", "too many orders", func(*trial) { l.ca.RateLimited.Store(true) }},
		{"adding a TXT replaces its set", "certificate", "sentinel", "removed another TXT value", replacing(false, record.TXT)},
		{"removing a TXT is forbidden", "certificate", "txt-cleanup", "denied", when(dnssim.Deny, removals)},
		{"the sentinel is lost at renewal", "renewal", "renewal", sentinelText, func(t *trial) { l.sim.Remove(t.sentinel.Name, record.TXT) }},
		{"the last value cannot be removed", "empty-ledger", "empty-ledger", "denied", when(dnssim.Deny, removals)},
	} {
		t.Run(c.fails+" fails when "+c.name, func(t *testing.T) {
			trial := l.newTrial(provider.Cloudflare)
			last := l.run(t.Context(), trial, func(label string) {
				if label == c.from {
					c.misbehave(trial)
				}
			})
			assert.Equal(t, c.fails, last.Label)
			assert.Equal(t, Failed, last.Status)
			assert.Contains(t, last.Error, c.why)
			assert.NotContains(t, last.Error, trial.settings["api_token"])

			l.sim.Misbehave(nil)
			_, err := trial.cleanUp(t.Context())
			if left := l.sim.Entries(trial.zone); c.fails == "update" || c.fails == "foreign-ledger" {
				assert.ErrorAs(t, err, new(*dns.StuckError), "what no ledger can prove is left")
				assert.Greater(t, len(left), 1)
			} else if assert.NoError(t, err) && assert.Len(t, left, 1) {
				assert.True(t, strings.HasPrefix(string(left[0].Name), "mail."))
			}
		})
	}

	for _, kind := range []provider.Kind{provider.Route53, provider.RFC2136} {
		t.Run(string(kind)+" passes, and touches only trial names", func(t *testing.T) {
			trial := l.newTrial(kind)
			l.sim.Misbehave(func(call dnssim.Call) dnssim.Fault {
				assert.True(t, !call.Write || call.Name.In(trial.name), call.Name)
				return dnssim.None
			})
			last := l.run(t.Context(), trial, func(string) {})
			assert.Equal(t, Stage{Label: "empty-ledger", Status: Passed, Seconds: last.Seconds}, last)
			assert.Len(t, l.sim.Entries(trial.zone), 1)
		})
	}

	t.Run("create fails when the name servers never answer with it", func(t *testing.T) {
		trial := l.newTrial(provider.Route53)
		elsewhere, _ := ledgertest.Simulator(t)
		ctx, giveUp := context.WithCancel(t.Context())
		asked := 0
		trial.nameservers = func(context.Context, record.Name) ([]string, error) {
			if asked++; asked == 2 {
				giveUp()
			}
			return []string{elsewhere.Nameserver}, nil
		}
		require.NoError(t, trial.connect(ctx))
		assert.ErrorContains(t, trial.point(ctx, firstAddress), "not served")
	})
}
