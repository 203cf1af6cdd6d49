package bench

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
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

const trials = 21

// BenchmarkFailover runs one system at a time, with the same probe.
func BenchmarkFailover(b *testing.B) {
	medians := map[string]time.Duration{}
	run := func(system string, start func(b *testing.B, relayed bool) *subject, faults ...string) {
		for _, name := range faults {
			b.Run(system+"/"+name, func(b *testing.B) {
				s := start(b, name == "partition")
				harm := map[string]fault{"SIGKILL": sigkill, "SIGSTOP": sigstop, "partition": partition}[name]
				medians[system+" "+name] = measure(system+", "+name+" to first write", trials, func() time.Duration { return s.failover(harm) }).median()
			})
		}
	}
	run("Regent", func(b *testing.B, relayed bool) *subject {
		s, _ := startRegent(b, relayed)
		return s
	}, "SIGKILL", "SIGSTOP", "partition")
	run("etcd", func(b *testing.B, relayed bool) *subject { return startEtcd(b, relayed) }, "SIGKILL", "SIGSTOP", "partition")
	run("etcd-200ms", func(b *testing.B, relayed bool) *subject {
		return startEtcd(b, relayed, "--election-timeout", "200", "--heartbeat-interval", "20")
	}, "SIGKILL", "SIGSTOP")

	for _, target := range []struct {
		fault, peer string
		limit       float64
	}{{"SIGKILL", "etcd", 1.0 / 20}, {"SIGKILL", "etcd-200ms", 1.0 / 4}, {"SIGSTOP", "etcd", 1.0 / 4}, {"partition", "etcd", 1.0 / 4}} {
		if ours, theirs := medians["Regent "+target.fault], medians[target.peer+" "+target.fault]; ours > 0 && theirs > 0 { // unless filtered out
			atMost(b, target.fault+": Regent / "+target.peer, ours, theirs, target.limit)
		}
	}
}

// BenchmarkClientPause is the longest call of a client that writes without a
// break, through the code that the CLI uses. No call may fail.
func BenchmarkClientPause(b *testing.B) {
	s, c := startRegent(b, false)
	pause := func(name string, harm fault) time.Duration {
		return measure("client's longest call, "+name, trials, func() time.Duration {
			leader := s.settled()
			ctx, stop := context.WithCancel(b.Context())
			longest := make(chan time.Duration)
			require.NoError(b, createProject(b.Context(), c)) // so that it knows the leader
			go func() {
				var worst time.Duration
				for ctx.Err() == nil {
					began := time.Now()
					assert.NoError(b, createProject(b.Context(), c))
					worst = max(worst, time.Since(began))
				}
				longest <- worst
			}()
			time.Sleep(20 * time.Millisecond)
			defer harm(s, s.nodes[leader])()
			time.Sleep(400 * time.Millisecond) // asking who leads would take processor time from the failover
			c.AwaitNewLeader(c.Mains[leader])
			stop()
			return <-longest
		}).median()
	}
	killed := pause("SIGKILL", sigkill)
	pause("SIGSTOP", sigstop)
	atMost(b, "pause: SIGTERM / SIGKILL", pause("SIGTERM", sigterm), killed, 1)
	atMost(b, "pause: handover / SIGKILL", pause("handover", func(*subject, *rig.Process) func() {
		regenttest.Post[any](c, client.Path("cluster", "handover"), nil)
		return func() {}
	}), killed, 1)
}

// BenchmarkFirstCommand is the time from a fault until a command, launched just
// after it, reads the clock on its machine.
func BenchmarkFirstCommand(b *testing.B) {
	s, c := startRegent(b, false)
	for _, name := range []string{"no fault", "SIGKILL", "SIGSTOP"} {
		harm := map[string]fault{"SIGKILL": sigkill, "SIGSTOP": sigstop, "no fault": func(*subject, *rig.Process) func() { return func() {} }}[name]
		measure("broker runs the first command, "+name, trials, func() time.Duration {
			leader := s.settled()
			defer harm(s, s.nodes[leader])()
			began := time.Now()
			var out strings.Builder
			require.NoError(b, c.Client.CopyOutput(b.Context(), c.Launch("date", "+%s%N").ID, true, &out, func(string) {}))
			nanoseconds, err := strconv.ParseInt(strings.TrimSpace(out.String()), 10, 64)
			require.NoError(b, err)
			return time.Unix(0, nanoseconds).Sub(began)
		})
	}
}

func createProject(ctx context.Context, c *regenttest.Cluster) error {
	_, err := client.Post[projects.Project](ctx, c.Client, client.Path("projects"), projects.New{Name: api.Name(api.NewID())})
	return err
}

func startRegent(b *testing.B, relayed bool) (*subject, *regenttest.Cluster) {
	c := regenttest.Start(b, regenttest.Options{Mains: 3, Brokers: 1, Relayed: relayed})
	return regentSubject(b, c), c
}

func regentSubject(b *testing.B, c *regenttest.Cluster) *subject {
	trust, err := client.Trust(c.CAFile())
	require.NoError(b, err)
	s := &subject{b: b, urls: c.URLs(), network: c.Network, http: probeClient(trust)}
	for _, m := range c.Mains {
		s.nodes = append(s.nodes, &m.Process)
	}
	s.write = func(url, key string) *http.Request {
		request, _ := http.NewRequest(http.MethodPost, url+client.Path("projects"), strings.NewReader(`{"name": "`+key+`"}`))
		request.Header.Set("Authorization", "Bearer "+c.Token)
		return request
	}
	s.settle = func() int {
		c.Heal()
		c.AwaitLinks()
		for _, url := range s.urls {
			s.acknowledges(b.Context(), url) // opens a connection, as asking etcd for its status does
		}
		return slices.Index(c.Mains, c.Leader())
	}
	return s
}
