package regenttest

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
)

// Load is clients that create projects until it is stopped. A call that fails,
// fails the test.
type Load struct {
	c       *Cluster
	writers sync.WaitGroup
	over    atomic.Bool

	mu           sync.Mutex
	acknowledged []time.Time
}

// StartLoad starts that many clients, at a pace that leaves the processor to the cluster.
func (c *Cluster) StartLoad(clients int) *Load {
	l := &Load{c: c}
	c.t.Cleanup(func() { l.Stop() })
	for range clients {
		l.writers.Go(func() {
			for tick := time.Tick(10 * time.Millisecond); !l.over.Load(); <-tick {
				_, err := client.Post[projects.Project](c.t.Context(), c.Client, client.Path("projects"), projects.New{Name: api.Name(api.NewID())})
				if !assert.NoError(c.t, err) {
					return
				}
				l.mu.Lock()
				l.acknowledged = append(l.acknowledged, time.Now())
				l.mu.Unlock()
			}
		})
	}
	return l
}

func (l *Load) since(t time.Time) []time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, _ := slices.BinarySearchFunc(l.acknowledged, t, time.Time.Compare)
	return l.acknowledged[i:]
}

// AwaitWrites waits for more writes than could have been under way.
func (l *Load) AwaitWrites() {
	l.c.t.Helper()
	now := time.Now()
	Await(l.c.t, "writes go on", func() bool { return len(l.since(now)) > 10 })
}

// Resumed waits for a write, and returns how long after t the first came.
func (l *Load) Resumed(t time.Time) time.Duration {
	l.c.t.Helper()
	l.AwaitWrites()
	return l.since(t)[0].Sub(t)
}

// Stop returns how many writes were acknowledged.
func (l *Load) Stop() int {
	l.over.Store(true)
	l.writers.Wait()
	return len(l.acknowledged)
}
