package bench

import (
	"testing"
	"time"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

// BenchmarkDistantPartition cuts the leader's host off, on a network with 50 ms
// of delay, 20 ms of jitter and 1% loss in each direction.
func BenchmarkDistantPartition(b *testing.B) {
	regenttest.OnDistantHosts(b, func(d *regenttest.Distant) {
		run := func(system string, start func(*testing.B) *subject) (median time.Duration) {
			b.Run(system, func(b *testing.B) {
				s := start(b)
				s.every = 20 * time.Millisecond // writes are slower here, and would pile up
				isolate := func(_ *subject, p *rig.Process) func() { return d.Isolate(p) }
				median = measure(system+", distant partition to first write", trials, func() time.Duration { return s.failover(isolate) }).median()
			})
			return median
		}
		ours := run("Regent", func(b *testing.B) *subject { return regentSubject(b, d.Start(b, false)) })
		theirs := run("etcd", func(b *testing.B) *subject { return startPlacedEtcd(b, d.Place, false) })
		run("far database", func(b *testing.B) *subject { return regentSubject(b, d.Start(b, true)) })
		if ours > 0 && theirs > 0 { // unless filtered out
			atMost(b, "distant partition: Regent / etcd", ours, theirs, 1.0/2)
		}
	})
}
