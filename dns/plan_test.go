package dns

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/dns/record"
)

// The provider here is the weakest: it takes values one by one, checks nothing,
// and may apply any of them at any later time or never. A person adds a value of
// their own now and then. That value must never be removed, and once it is gone
// and all writes have landed, the set must become what is wanted.
func TestNoOrderOfEventsTouchesAForeignValueOrWedgesARecord(t *testing.T) {
	const foreign = "198.51.100.9"
	for seed := range uint64(300) {
		random, clock := rand.New(rand.NewPCG(seed, 0)), time.Unix(0, 0)
		r := Record{Key: Key{Name: "app.example.test", Type: record.A}, TTL: ttl}
		var zone []string
		var inFlight []func()
		pass := func() {
			before := r
			before.Held = slices.Clone(r.Held)
			step := decide(r, nil, []record.Set{{Type: record.A, TTL: ttl, Values: zone}}, clock)
			require.Equal(t, before, r)
			if r = step.Record; step.Forget {
				r = Record{Key: r.Key, TTL: ttl}
			}
			if c := step.Change; c != nil {
				require.NotContains(t, zone, foreign, "seed %d", seed)
				require.ElementsMatch(t, zone, c.From, "seed %d", seed)
				r.Sent, r.SentAt = c.To, new(clock)
				for _, v := range record.Without(c.To, c.From) {
					inFlight = append(inFlight, func() { zone = record.Sorted(zone, []string{v}) })
				}
				for _, v := range record.Without(c.From, c.To) {
					inFlight = append(inFlight, func() { zone = record.Without(zone, []string{v}) })
				}
			}
		}
		land := func(i int) {
			inFlight[i]()
			inFlight = slices.Delete(inFlight, i, i+1)
		}
		for range 60 {
			switch event := random.IntN(10); {
			case event < 2:
				r.Wanted = slices.DeleteFunc([]string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}, func(string) bool { return random.IntN(2) == 0 })
			case event < 5 && len(inFlight) > 0:
				land(random.IntN(len(inFlight)))
			case event == 5 && slices.Contains(zone, foreign):
				zone = record.Without(zone, []string{foreign})
			case event == 5:
				zone = record.Sorted(zone, []string{foreign})
			default:
				clock = clock.Add(time.Duration(random.IntN(40)) * time.Second)
				pass()
			}
		}
		zone = record.Without(zone, []string{foreign})
		for range 3 {
			for len(inFlight) > 0 {
				land(0)
			}
			clock = clock.Add(holdFor)
			pass()
		}
		require.ElementsMatch(t, r.Wanted, zone, "seed %d: %+v", seed, r)
	}
}
