package certificates_test

import (
	"crypto/tls"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/ops/regenttest/ledgertest"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/qualify/dnssim"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

const zone = "example.test"

func TestIssuer(t *testing.T) {
	b := ledgertest.Start(t)
	b.Sim.AddZone(zone)
	b.AddZone(t, zone, provider.Route53, b.Sim.Settings(provider.Route53, zone))
	b.Sim.Add(dnssim.Entry{Name: "_acme-challenge." + zone, Type: record.TXT, TTL: 120, Value: `"third " "party"`})
	ca, err := b.Sim.StartCA()
	require.NoError(t, err)
	defer ca.Close()
	store := certificates.Store{DB: b.DB, Keys: b.Keys}
	newTerm := func() *certificates.Issuer {
		b.Run(b.Ledger.Workers()...)
		issuer, err := certificates.NewIssuer(certificates.Config{Store: store, Ledger: b.Ledger, CA: ca.URL, Roots: ca.Roots, Email: "Owner@example.test", Nameservers: dns.At(b.Sim.Nameserver)}, b.Leading(t))
		require.NoError(t, err)
		return issuer
	}
	onlyTheirsIsLeft := func(t *testing.T) {
		regenttest.Await(t, "the challenges are gone", func() bool {
			left, err := b.Ledger.Records(t.Context(), zone)
			require.NoError(t, err)
			return len(left) == 0
		})
		left := b.Sim.Entries(zone)
		require.Len(t, left, 1)
		assert.Equal(t, `"third " "party"`, left[0].Value)
	}
	count := func(sql string) int {
		n, err := authority.Value[int](t.Context(), b.DB, sql)
		require.NoError(t, err)
		return n
	}
	issuer := newTerm()
	var first tls.Certificate

	t.Run("a name and its wildcard are ordered once, beside a third party's value", func(t *testing.T) {
		var callers sync.WaitGroup
		for range 3 {
			callers.Go(func() {
				_, err := issuer.Obtain(t.Context(), zone, "*."+zone)
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		assert.EqualValues(t, 1, ca.Orders.Load())
		first, err = store.Load(t.Context(), zone)
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{zone, "*." + zone}, first.Leaf.DNSNames)
		onlyTheirsIsLeft(t)
		assert.Zero(t, count(`SELECT count(*) FROM (SELECT key FROM certificates UNION SELECT content FROM acme_files) t WHERE position('PRIVATE KEY' IN key) > 0`))
	})

	t.Run("a storage error is not a missing certificate", func(t *testing.T) {
		b.Exec(t, `ALTER TABLE certificates RENAME key TO mislaid`)
		_, err := issuer.Obtain(t.Context(), zone)
		b.Exec(t, `ALTER TABLE certificates RENAME mislaid TO key`)
		assert.Error(t, err)
		assert.NotErrorIs(t, err, certificates.ErrNone)
		assert.EqualValues(t, 1, ca.Orders.Load())
	})

	t.Run("a refused renewal keeps the old pair, and its backoff outlives the term", func(t *testing.T) {
		ca.RateLimited.Store(true)
		_, err := issuer.Renew(t.Context(), zone)
		assert.ErrorContains(t, err, "too many orders")
		ca.RateLimited.Store(false)
		deposed, orders := issuer, ca.Orders.Load()
		issuer = newTerm()
		var backoff *certificates.BackoffError
		_, err = issuer.Renew(t.Context(), zone)
		require.ErrorAs(t, err, &backoff)
		assert.Greater(t, time.Until(backoff.NextOrder), 50*time.Minute)
		_, err = deposed.Renew(t.Context(), "other."+zone)
		assert.ErrorIs(t, err, authority.ErrFenced)
		assert.Equal(t, orders, ca.Orders.Load())
		kept, err := store.Load(t.Context(), zone)
		require.NoError(t, err)
		assert.Equal(t, first.Certificate, kept.Certificate)
	})

	t.Run("a successor clears a deposed leader's challenge, and uses its account", func(t *testing.T) {
		const account = `SELECT sum(extract(microseconds FROM modified))::int FROM acme_files`
		registered := count(account)
		var frozen atomic.Bool
		presented, deposed := make(chan struct{}), make(chan struct{})
		b.Sim.Misbehave(func(dnssim.Call) dnssim.Fault {
			if slices.ContainsFunc(b.Sim.Entries(zone), func(e dnssim.Entry) bool { return e.Name == "_acme-challenge.app."+zone }) && frozen.CompareAndSwap(false, true) {
				close(presented)
				<-deposed
			}
			return dnssim.None
		})
		failed, old := make(chan error), issuer
		go func() {
			_, err := old.Obtain(t.Context(), "app."+zone)
			failed <- err
		}()
		<-presented
		issuer = newTerm()
		close(deposed)
		assert.Error(t, <-failed)
		onlyTheirsIsLeft(t)

		_, err := issuer.Obtain(t.Context(), "app."+zone)
		assert.ErrorAs(t, err, new(*certificates.BackoffError))
		b.Exec(t, `UPDATE certificates SET next_order = now()`)
		_, err = issuer.Obtain(t.Context(), "app."+zone)
		assert.NoError(t, err)
		assert.Equal(t, registered, count(account))
	})
}

func TestAnIssuerHasNoPublicDefaults(t *testing.T) {
	for _, config := range []certificates.Config{{CA: "https://127.0.0.1:1/dir"}, {Nameservers: dns.At("127.0.0.1:1")}} {
		_, err := certificates.NewIssuer(config, nil)
		assert.Error(t, err)
	}
}
