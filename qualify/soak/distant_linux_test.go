package soak

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
)

// BenchmarkOnDistantHosts has 50 ms of delay, 20 ms of jitter and 1% loss between
// the mains, and between each and the database.
func BenchmarkOnDistantHosts(b *testing.B) {
	regenttest.OnDistantHosts(b, func(d *regenttest.Distant) {
		wantNoElectionIn(b, d.Start(b, true), func(ctx context.Context, c *regenttest.Cluster) {
			written := 0
			for ; ctx.Err() == nil; written++ {
				_, err := client.Post[projects.Project](b.Context(), c.Client, client.Path("projects"), projects.New{Name: api.Name(api.NewID())})
				assert.NoError(b, err)
			}
			fmt.Printf("%s: %d packets carried and %d lost; a write took %s\n", b.Name(), d.Carried.Load(), d.Lost.Load(), (duration / time.Duration(written)).Round(time.Millisecond))
		})
	})
}
