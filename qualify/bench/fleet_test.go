package bench

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

const (
	fleetSize    = 1000
	sessionsEach = 10
	// fleetTrials is low, as the whole fleet reconnects after each.
	fleetTrials = 5
)

// BenchmarkFleet runs 1,000 simulated brokers, with 10,000 running sessions,
// beside one real broker.
func BenchmarkFleet(b *testing.B) {
	var followed, elected time.Duration
	b.Run("Regent", func(b *testing.B) {
		s, c := startRegent(b, false)
		f := startFleet(b, c)
		s.settled()

		shares := idleCPU(b, c.Mains)
		fmt.Printf("%-62s %.2f%% of a core\n", "idle CPU of each main", shares)
		atMost(b, "idle CPU: busiest main / 5% of a core", slices.Max(shares), 5, 1)
		memory, err := processOf(b, &c.Brokers[0].Process).MemoryInfo()
		require.NoError(b, err)
		fmt.Printf("%-62s %.1f MB\n", "resident memory of an idle broker", float64(memory.RSS)/1e6)
		atMost(b, "idle broker / 30 MB", float64(memory.RSS), 30e6, 1)

		var relinks series
		followed = measure("Regent, SIGKILL until the last broker follows", fleetTrials, func() time.Duration {
			leader := s.settled()
			old := c.Status().Epoch
			undo := sigkill(s, s.nodes[leader])
			began := time.Now()
			last := f.awaitFollowing(uint64(old) + 1)
			undo()

			epoch, restarted := c.Status().Epoch, time.Now()
			s.settle()
			relinks = append(relinks, time.Since(restarted))
			assert.Equal(b, epoch, c.Status().Epoch, "the fleet's reconnection caused an election")
			return last.Sub(began)
		}).median()
		slices.Sort(relinks)
		fmt.Printf("%-62s median %9.2f s\n", "a main restarts, until the whole fleet has linked to it", relinks.median().Seconds())
	})
	b.Run("etcd", func(b *testing.B) {
		s := startEtcd(b, false)
		elected = measure("etcd, SIGKILL until a member names a new leader", fleetTrials, s.election).median()
	})
	if followed > 0 && elected > 0 { // unless filtered out
		atMost(b, "1,000 brokers follow / etcd elects", followed, elected, 1)
	}
}

// election is the time from killing etcd's leader until a survivor has another.
func (s *subject) election() time.Duration {
	leader := s.settled()
	old, _ := etcdStatus(s.http, s.urls[leader])
	defer sigkill(s, s.nodes[leader])()
	began := time.Now()
	require.Eventually(s.b, func() bool {
		_, led := etcdStatus(s.http, s.urls[(leader+1)%3])
		return led != "" && led != old
	}, regenttest.Patience, probeEvery)
	return time.Since(began)
}

// idleCPU returns percentages of a core, over one whole cycle of the brokers' reports.
func idleCPU(b *testing.B, mains []*rig.Main) []float64 {
	shares := make([]float64, len(mains))
	var measuring errgroup.Group
	for i, m := range mains {
		p := processOf(b, &m.Process)
		measuring.Go(func() (err error) {
			shares[i], err = p.Percent(link.ReportEvery)
			return err
		})
	}
	require.NoError(b, measuring.Wait())
	return shares
}

func processOf(b *testing.B, p *rig.Process) *process.Process {
	found, err := process.NewProcess(int32(p.PID()))
	require.NoError(b, err)
	return found
}

type fleet struct {
	b       *testing.B
	brokers []*simulatedBroker
}

func startFleet(b *testing.B, c *regenttest.Cluster) fleet {
	f := fleet{b: b}
	var linked sync.WaitGroup
	b.Cleanup(linked.Wait)
	for i := range fleetSize {
		machine, broker := c.Simulate(fmt.Sprint("s", i)), &simulatedBroker{launched: map[string]bool{}}
		f.brokers = append(f.brokers, broker)
		for _, m := range c.Mains {
			linked.Go(func() {
				machine.Keep(b.Context(), m, broker.obey, link.Follow.Stream(broker.follow), link.Launch.Reply(broker.launch))
			})
		}
	}
	var launching errgroup.Group
	launching.SetLimit(8)
	for i := range fleetSize * sessionsEach {
		launching.Go(func() error {
			request := sessions.New{Machine: api.Name(fmt.Sprint("s", i/sessionsEach)), Command: []string{"sleep", "infinity"}}
			_, err := client.Post[sessions.Session](b.Context(), c.Client, client.Path("sessions"), request)
			return err
		})
	}
	require.NoError(b, launching.Wait())
	regenttest.Await(b, "all sessions run", func() bool {
		return c.Count(`SELECT count(*) FROM sessions WHERE state = 'running'`) == fleetSize*sessionsEach
	})
	return f
}

// awaitFollowing returns when the last broker was told its sessions by a leader
// of at least that epoch.
func (f fleet) awaitFollowing(epoch uint64) (last time.Time) {
	for _, broker := range f.brokers {
		regenttest.Await(f.b, "a broker follows the new leader", func() bool {
			broker.mu.Lock()
			defer broker.mu.Unlock()
			if broker.followedAt.After(last) {
				last = broker.followedAt
			}
			return broker.followed >= epoch
		})
	}
	return last
}
