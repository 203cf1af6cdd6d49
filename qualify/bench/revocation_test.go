package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
)

// BenchmarkRevocation is the time from asking to revoke a machine until its
// stream on the last of three mains has ended.
func BenchmarkRevocation(b *testing.B) {
	c := regenttest.Start(b, regenttest.Options{Mains: 3})
	times := measure("revocation, until the last main cuts its link", trials, func() time.Duration {
		machine := c.Simulate(api.NewID())
		var streams []*link.Stream
		for _, m := range c.Mains {
			conn, err := machine.Dial(b.Context(), m)
			require.NoError(b, err)
			stream, err := link.WatchRoster.Open(b.Context(), conn, struct{}{})
			require.NoError(b, err)
			require.NoError(b, stream.Receive(&link.Roster{}))
			streams = append(streams, stream)
		}
		began := time.Now()
		regenttest.Post[any](c, client.Path("machines", machine.Grant.Name, "revoke"), nil)
		for _, stream := range streams {
			require.Error(b, stream.Receive(&link.Roster{}))
		}
		return time.Since(began)
	})
	atMost(b, "slowest revocation / 1 s", times[trials-1], time.Second, 1)
}
