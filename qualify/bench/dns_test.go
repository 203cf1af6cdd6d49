package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/regenttest/ledgertest"
	"github.com/regent/regent/qualify/dnssim"
)

// cloudflareLimit is its requests in five minutes.
const cloudflareLimit = 1200

// BenchmarkDNSCalls counts the requests that reach the provider.
func BenchmarkDNSCalls(b *testing.B) {
	const zone, foreign, names = "example.test", 10_000, 100
	for _, kind := range []provider.Kind{provider.Cloudflare, provider.Route53} {
		bench := ledgertest.Start(b)
		bench.Sim.AddZone(zone)
		for i := range foreign {
			bench.Sim.Add(dnssim.Entry{Name: record.Name(fmt.Sprintf("host%05d.%s", i, zone)), Type: record.A, TTL: 300, Value: "198.51.100.9"})
		}
		bench.AddZone(b, zone, kind, bench.Sim.Settings(kind, zone))
		count := func(what string, fn func()) dnssim.Counts {
			bench.Sim.TakeCounts()
			began := time.Now()
			fn()
			counts := bench.Sim.TakeCounts()
			fmt.Printf("%-62s %4d calls, %d listings, %3d writes, in %v\n", fmt.Sprintf("%s: %s", kind, what), counts.Calls, counts.Listings, counts.Writes, time.Since(began).Round(time.Millisecond))
			return counts
		}
		publish := func() { require.NoError(b, bench.Ledger.Publish(b.Context(), bench.Leading(b))) }

		published := count("publish 100 names among 10,000 records", func() {
			for i := range names {
				bench.Want(b, record.Name(fmt.Sprintf("site%d.%s", i, zone)), record.CNAME, "mains."+zone)
			}
			publish()
		})
		records, err := bench.Ledger.Records(b.Context(), zone)
		require.NoError(b, err)
		for _, r := range records {
			require.Equal(b, dns.Synced, r.State)
		}
		require.Len(b, bench.Sim.Entries(zone), foreign+names)

		scanned := count("scan the unchanged zone", func() {
			require.NoError(b, bench.Ledger.Scan(b.Context(), bench.Leading(b), zone))
			publish()
		})
		require.Equal(b, 1, scanned.Listings)
		require.Zero(b, scanned.Writes)
		if kind == provider.Cloudflare {
			atMost(b, "cloudflare: both, as a share of its five-minute limit", float64(published.Calls+scanned.Calls), cloudflareLimit, 0.5)
		}
	}
}
