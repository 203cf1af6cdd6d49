package soak

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
)

const duration = 10 * time.Minute

func TestMain(m *testing.M) { regenttest.Main(m) }

// wantNoElection runs harass for the whole duration. Every election that is won
// begins an epoch, and one that is not won leaves the cluster with no leader.
func wantNoElection(b *testing.B, harass func(context.Context, *regenttest.Cluster)) {
	wantNoElectionIn(b, regenttest.Start(b, regenttest.Options{Mains: 3, Brokers: 1}), harass)
}

func wantNoElectionIn(b *testing.B, c *regenttest.Cluster, harass func(context.Context, *regenttest.Cluster)) {
	before := c.Status()
	ctx, cancel := context.WithTimeout(b.Context(), duration)
	defer cancel()
	harass(ctx, c)
	after := c.Status()
	fmt.Printf("%s: %d elections in %s\n", b.Name(), after.Epoch-before.Epoch, duration)
	assert.Equal(b, before.Epoch, after.Epoch)
	assert.Equal(b, before.Leader, after.Leader)
}

func BenchmarkBesideBusyLoops(b *testing.B) {
	wantNoElection(b, func(ctx context.Context, _ *regenttest.Cluster) {
		for range 16 {
			loop := &rig.Process{Argv: []string{"sh", "-c", "while :; do :; done"}, Log: os.DevNull}
			require.NoError(b, loop.Start())
			defer loop.Kill()
		}
		<-ctx.Done()
	})
}

func BenchmarkUnderFullWriteLoad(b *testing.B) {
	wantNoElection(b, func(ctx context.Context, c *regenttest.Cluster) {
		var writers sync.WaitGroup
		var written atomic.Int64
		for range 32 {
			writers.Go(func() {
				for ctx.Err() == nil && !b.Failed() {
					_, err := client.Post[projects.Project](b.Context(), c.Client, client.Path("projects"), projects.New{Name: api.Name(api.NewID())})
					assert.NoError(b, err)
					written.Add(1)
				}
			})
		}
		writers.Wait()
		fmt.Printf("%s: %.0f writes a second\n", b.Name(), float64(written.Load())/duration.Seconds())
	})
}
