package regenttest

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/sessions"
)

// Options says what a cluster is made of.
type Options struct {
	Mains   int // named a, b, c
	Brokers int // named m1, m2
	// Relayed puts Cluster.Network between the processes, so that one can be
	// isolated. The test itself still reaches them all.
	Relayed bool
	// Prepare, if set, may change a main's arguments or environment before it starts.
	Prepare func(*rig.Main)
	// DatabaseURL, if set, is used in place of a new database on the shared server.
	DatabaseURL string
}

// Cluster is a running cluster that ends with its test.
type Cluster struct {
	*rig.Rig
	Client  *client.Client // the owner's, following the leader
	DB      *pgx.Conn
	Network *rig.Network

	t        testing.TB
	options  Options
	nextPort int
	http     *http.Client
}

// Start returns once all mains vote and all brokers are online.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, options: options, nextPort: Ports(t), Network: rig.NewNetwork()}
	c.Rig = &rig.Rig{Binary: Binary(t), Dir: t.TempDir(), DatabaseURL: options.DatabaseURL}
	if c.DatabaseURL == "" {
		c.DatabaseURL = postgrestest.URL(t)
	}
	t.Cleanup(c.stop)
	for i := range options.Mains {
		c.AddMain(string(rune('a' + i)))
	}
	require.NoError(t, c.StartMains(t.Context()))
	for i := range options.Brokers {
		require.NoError(t, c.StartBroker(t.Context(), c.NewBroker(fmt.Sprint("m", i+1))))
	}
	trust, err := client.Trust(c.CAFile())
	require.NoError(t, err)
	c.Client = client.New(client.Config{Mains: c.URLs(), Token: c.Token, TLS: trust})
	c.http = &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}, Timeout: Patience}
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.DB = postgrestest.Connect(t, c.DatabaseURL)
	t.Cleanup(c.Client.Close)
	return c
}

// NextAddress returns an unused loopback address.
func (c *Cluster) NextAddress() string {
	c.nextPort++
	return Loopback(c.nextPort - 1)
}

// AddMain adds a main that has yet to start.
func (c *Cluster) AddMain(name string) *rig.Main {
	c.t.Helper()
	listen := c.NextAddress()
	address := listen
	if c.options.Relayed {
		address = c.NextAddress()
	}
	m := c.NewMain(name, listen, address)
	if c.options.Relayed {
		_, err := c.Network.Relay(address, listen, &m.Process)
		require.NoError(c.t, err)
	}
	if c.options.Prepare != nil {
		c.options.Prepare(m)
	}
	return m
}

func (c *Cluster) stop() {
	for _, m := range c.Mains {
		m.Kill() // handing over would only cost time
	}
	assert.NoError(c.t, c.Stop(context.Background()))
	c.Network.Close()
	logs, _ := filepath.Glob(filepath.Join(c.Dir, "*.log"))
	for _, path := range logs {
		log, _ := os.ReadFile(path)
		if bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte("\ngoroutine ")) {
			c.t.Errorf("%s shows a race or a panic:\n%s", filepath.Base(path), log)
		} else if c.t.Failed() {
			c.t.Logf("%s ends:\n%s", filepath.Base(path), log[max(0, len(log)-3000):])
		}
	}
}

// Status returns the cluster's status as the CLI would show it.
func (c *Cluster) Status() cluster.Status {
	c.t.Helper()
	status, err := c.Client.Status(c.t.Context())
	require.NoError(c.t, err)
	return status
}

// Leader waits for a main that takes writes.
func (c *Cluster) Leader() *rig.Main {
	c.t.Helper()
	return c.AwaitNewLeader(nil)
}

// AwaitNewLeader waits until a main other than old takes writes.
func (c *Cluster) AwaitNewLeader(old *rig.Main) (leader *rig.Main) {
	c.t.Helper()
	Await(c.t, "a main leads", func() bool {
		i := slices.IndexFunc(c.Mains, func(m *rig.Main) bool {
			if m == old {
				return false
			}
			reply, err := c.try(m, Request{Path: "/readyz"})
			return err == nil && reply.Status == http.StatusOK
		})
		if i >= 0 {
			leader = c.Mains[i]
		}
		return i >= 0
	})
	return leader
}

// Members returns the mains other than the leader.
func (c *Cluster) Members() []*rig.Main {
	c.t.Helper()
	leader := c.Leader()
	return slices.DeleteFunc(slices.Clone(c.Mains), func(m *rig.Main) bool { return m == leader })
}

// Heal starts the mains that have ended, and waits until every main sees all
// the others as healthy.
func (c *Cluster) Heal() {
	c.t.Helper()
	for _, m := range c.Mains {
		m.Resume()
		if !m.Running() {
			require.NoError(c.t, m.Start())
		}
	}
	for _, m := range c.Mains {
		Await(c.t, "main "+m.Name+" sees a healthy cluster", func() bool {
			require.NoError(c.t, m.Failure())
			var status cluster.Status
			reply, err := c.try(m, Request{Path: client.Path("cluster"), Token: c.Token})
			return err == nil && reply.Status == http.StatusOK && reply.decode(&status) == nil && len(status.Problems) == 0
		})
	}
}

// AwaitLinks waits until every machine is linked to every main.
func (c *Cluster) AwaitLinks() {
	c.t.Helper()
	for _, m := range c.Mains {
		Await(c.t, "all brokers are linked to main "+m.Name, func() bool {
			var list api.List[machines.Machine]
			require.NoError(c.t, c.Send(m, Request{Path: client.Path("machines"), Token: c.Token}).decode(&list))
			return len(list.Items) > 0 && !slices.ContainsFunc(list.Items, func(m machines.Machine) bool { return !m.Online })
		})
	}
}

// Launch starts a session.
func (c *Cluster) Launch(command ...string) sessions.Session {
	c.t.Helper()
	return Post[sessions.Session](c, client.Path("sessions"), sessions.New{Machine: "m1", Command: command})
}

// AwaitSession waits until a session is in the given state.
func (c *Cluster) AwaitSession(id, state string) (s sessions.Session) {
	c.t.Helper()
	Await(c.t, "session "+id+" is "+state, func() bool {
		s = Get[sessions.Session](c, client.Path("sessions", id))
		require.False(c.t, s.State.Final() && string(s.State) != state, "the session ended otherwise: %+v", s)
		return string(s.State) == state
	})
	return s
}
