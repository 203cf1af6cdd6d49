package regenttest

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
)

// Load is clients that create projects until it is stopped. A refusal fails the test.
type Load struct {
	GaveUp atomic.Int64 // calls for which an outage was too long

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
				if err := l.write(); c.t.Context().Err() != nil || !assert.NoError(c.t, err) {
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

// write outlasts the client's patience, as a person would: by looking and repeating.
func (l *Load) write() error {
	name := projects.New{Name: api.Name(api.NewID())}
	for unknown := false; ; l.GaveUp.Add(1) {
		_, err := client.Post[projects.Project](l.c.t.Context(), l.c.Client, client.Path("projects"), name)
		if problem, ok := errors.AsType[*api.Problem](err); ok && unknown && problem.Status == http.StatusConflict {
			return nil
		}
		outage, ok := errors.AsType[*client.OutageError](err)
		if !ok || l.c.t.Context().Err() != nil {
			return err
		}
		unknown = unknown || outage.Unknown
	}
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
