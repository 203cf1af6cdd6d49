package authority_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

func awaitDatabase(t *testing.T, c *regenttest.Cluster, what string, is func(cluster.Database) bool) (d cluster.Database) {
	t.Helper()
	regenttest.Await(t, "status shows "+what, func() bool {
		d = c.Status().Database
		return d.State == "ok" && is(d)
	})
	return d
}

func TestASynchronousStandbyTakesOverWithNothingLost(t *testing.T) {
	t.Parallel()
	port := regenttest.Ports(t)
	first := postgrestest.StartPrimary(t, port)
	second, third := first.Standby(port+1), first.Standby(port+2)
	c := regenttest.Start(t, regenttest.Options{Mains: 2, DatabaseURL: postgrestest.URLOf(third, first, second)})

	d := awaitDatabase(t, c, "two standbys", func(d cluster.Database) bool { return d.Standbys == 2 })
	assert.True(t, d.CouldLoseCommits)
	assert.False(t, d.SinglePointOfFailure)
	first.Set("synchronous_standby_names", "2 (*, *)")
	d = awaitDatabase(t, c, "that commits wait", func(d cluster.Database) bool { return d.Synchronous })
	assert.Equal(t, cluster.Database{State: "ok", Host: regenttest.Loopback(first.Port), Standbys: 2, Synchronous: true, Warnings: []string{}}, d)

	load := c.StartLoad(3)
	load.AwaitWrites()

	t.Log("The primary's machine dies: its connections go silent")
	first.Freeze()
	second.Follow(nil)
	third.Follow(nil)
	if !postgrestest.Ask[bool](second, `SELECT pg_last_wal_receive_lsn() >= $1::pg_lsn`, postgrestest.Ask[string](third, `SELECT pg_last_wal_receive_lsn()::text`)) {
		second, third = third, second // a standby cannot follow one that is behind it
	}
	second.Set("synchronous_standby_names", "*")
	third.Follow(second)
	second.Promote()
	load.AwaitWrites()
	d = awaitDatabase(t, c, "the new primary", func(d cluster.Database) bool { return d.Host == regenttest.Loopback(second.Port) && d.Standbys == 1 })
	assert.True(t, d.SinglePointOfFailure)
	assert.False(t, d.CouldLoseCommits)

	t.Log("The old primary comes back as it was, and takes itself for the primary")
	first.Crash()
	first.Start()
	load.AwaitWrites()

	t.Log("The last standby is promoted beside a primary that still answers")
	third.Promote()
	awaitDatabase(t, c, "the last primary", func(d cluster.Database) bool { return d.Host == regenttest.Loopback(third.Port) })
	load.AwaitWrites()
	warned := regexp.MustCompile(`Database: ok at .*\n  - the database is a single point of failure`)
	regenttest.Await(t, "the CLI warns", func() bool { return warned.MatchString(c.Regent("cluster", "status").Stdout) })

	acknowledged := load.Stop()
	assert.Zero(t, load.GaveUp.Load())
	assert.Equal(t, acknowledged, postgrestest.Ask[int](third, `SELECT count(*) FROM projects`))
	assert.Equal(t, acknowledged, postgrestest.Ask[int](third, `SELECT count(*) FROM audit WHERE action = 'project.create' AND refusal = ''`))
}

func TestACommitThatNoStandbyHasIsUnknownAndHasNoEffect(t *testing.T) {
	t.Parallel()
	port := regenttest.Ports(t)
	primary := postgrestest.StartPrimary(t, port)
	standby := primary.Standby(port + 1)
	// Neither setting may take the wait, or the news of its end, from Regent.
	primary.Set("synchronous_commit", "local")
	primary.Set("client_min_messages", "error")
	primary.Set("synchronous_standby_names", "*")
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1, DatabaseURL: postgrestest.URLOf(primary)})
	a := c.Mains[0]

	for _, cut := range []string{"pg_cancel_backend", "pg_terminate_backend"} { // which drops the connection during COMMIT
		launch := regenttest.Request{Method: http.MethodPost, Path: client.Path("sessions"), Body: `{"machine": "m1", "command": ["echo", "` + cut + `"]}`, Token: c.Token, Key: cut}
		const stored = `SELECT count(*) FROM sessions WHERE command[2] = $1`
		// With every wait cut short, this does what can be done without a standby.
		withoutStandby := func() (reply regenttest.Reply) {
			replied := make(chan regenttest.Reply, 1)
			go func() { replied <- c.SendLater(a, launch)() }()
			regenttest.Await(t, "the main replies", func() bool {
				c.Count(`SELECT count(` + cut + `(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'idempotency_keys'::regclass)`)
				return len(replied) > 0
			})
			return <-replied
		}
		regenttest.Await(t, "the commit is visible", func() bool {
			standby.Follow(primary)
			require.NoError(t, createProject(t.Context(), c, api.NewID()))
			standby.Follow(nil)
			regenttest.Await(t, "the standby is gone", func() bool { return c.Count(`SELECT count(*) FROM pg_stat_replication`) == 0 })
			reply := withoutStandby()
			require.Equal(t, http.StatusServiceUnavailable, reply.Status, reply.Body)
			if c.Count(stored, cut) == 0 {
				return false // the term ran out first
			}
			assert.Contains(t, reply.Body, `"outcome_unknown":true`)
			return true
		})
		assert.Equal(t, http.StatusServiceUnavailable, withoutStandby().Status, "a replay must wait for a write of its own")
		awaitDatabase(t, c, "why changes wait", func(d cluster.Database) bool { return d.Standbys == 0 && d.Synchronous && d.SinglePointOfFailure })
		id := postgrestest.Value[string](t, c.DB, `SELECT id FROM sessions WHERE command[2] = $1`, cut)
		assert.NoDirExists(t, c.Brokers[0].Dir+"/sessions/"+id, "it was launched")

		standby.Follow(primary)
		var reply regenttest.Reply
		regenttest.Await(t, "the same key settles it", func() bool {
			reply = c.Send(a, launch)
			return reply.Status == http.StatusCreated
		})
		assert.Contains(t, reply.Body, id)
		c.AwaitSession(id, "exited")
		assert.DirExists(t, c.Brokers[0].Dir+"/sessions/"+id)
		assert.Equal(t, 1, regenttest.Get[sessions.Session](c, client.Path("sessions", id)).Attempt)
		assert.Equal(t, 1, c.Count(stored, cut))
	}
}

// silencer relays connections, and can make those that are open go silent.
type silencer struct {
	address string
	era     atomic.Int32
}

// newSilencer's connections each wait for admission before anything is relayed.
func newSilencer(t *testing.T, target string, admission time.Duration) *silencer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &silencer{address: listener.Addr().String()}
	var relaying sync.WaitGroup
	t.Cleanup(func() { listener.Close(); relaying.Wait() })
	pump := func(to, from net.Conn, era int32) {
		context.AfterFunc(t.Context(), func() { to.Close() })
		time.Sleep(admission)
		for buffer := make([]byte, 32<<10); ; {
			size, err := from.Read(buffer)
			if s.era.Load() != era {
				_, _ = io.Copy(io.Discard, from)
				return
			}
			if _, failed := to.Write(buffer[:size]); failed != nil || err != nil {
				to.Close()
				return
			}
		}
	}
	relaying.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", target); assert.NoError(t, err) {
				era := s.era.Load()
				relaying.Go(func() { pump(near, far, era) })
				relaying.Go(func() { pump(far, near, era) })
			}
		}
	})
	return s
}

func TestConnectionsGoSilentWithoutClosing(t *testing.T) {
	t.Parallel()
	u, err := url.Parse(postgrestest.URL(t))
	require.NoError(t, err)
	relay := newSilencer(t, u.Host, 0)
	u.Host = relay.address
	c := regenttest.Start(t, regenttest.Options{Mains: 1, DatabaseURL: u.String()})
	a, pid := c.Mains[0], c.Mains[0].PID()

	relay.era.Add(1)
	read := c.SendLater(a, regenttest.Request{Path: client.Path("projects"), Token: c.Token})
	assert.Equal(t, http.StatusOK, c.Send(a, regenttest.Request{Path: "/healthz"}).Status)
	assert.Equal(t, http.StatusOK, c.Send(a, regenttest.Request{Path: client.Path("cluster"), Token: c.Token}).Status)
	assert.Contains(t, []int{http.StatusOK, http.StatusServiceUnavailable}, read().Status, "the call has a deadline")
	require.NoError(t, createProject(t.Context(), c, "afterwards"))
	assert.Equal(t, pid, a.PID())
}

func TestADatabaseThatIsSlowToLetAMainInIsWaitedFor(t *testing.T) {
	t.Parallel()
	u, err := url.Parse(postgrestest.URL(t))
	require.NoError(t, err)
	u.Host = newSilencer(t, u.Host, 2500*time.Millisecond).address
	db, err := authority.Open(u.String())
	require.NoError(t, err)
	defer db.Close()
	regenttest.Await(t, "a read succeeds", func() bool {
		_, err := authority.Value[int](t.Context(), db, `SELECT 1`)
		return err == nil
	})
}

func TestPooledConnectionsStayOnAPrimaryThatBecameReadOnly(t *testing.T) {
	t.Parallel()
	primary := postgrestest.StartPrimary(t, regenttest.Ports(t))
	c := regenttest.Start(t, regenttest.Options{Mains: 1, DatabaseURL: postgrestest.URLOf(primary)})
	const others = `SELECT ARRAY(SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid())`
	pooled := postgrestest.Value[[]int](t, c.DB, others)

	primary.Set("default_transaction_read_only", "on")
	regenttest.Await(t, "the main is not ready", func() bool {
		return c.Send(c.Mains[0], regenttest.Request{Path: "/readyz"}).Status == http.StatusServiceUnavailable
	})
	regenttest.Await(t, "the pool is reset", func() bool { return c.Count(`SELECT count(*) FROM pg_stat_activity WHERE pid = ANY($1)`, pooled) == 0 })
	assert.Contains(t, c.MustRegent("cluster", "status"), "Database: unavailable")

	primary.Set("default_transaction_read_only", "off")
	require.NoError(t, createProject(t.Context(), c, "afterwards"))
}

func TestNoHostTakesWrites(t *testing.T) {
	t.Parallel()
	port := regenttest.Ports(t)
	db, err := authority.Open("postgres://regent:hunter2@" + regenttest.Loopback(port) + "," + regenttest.Loopback(port+1) + "/regent")
	require.NoError(t, err)
	defer db.Close()
	err = db.Check(t.Context(), "")
	require.ErrorIs(t, err, authority.ErrUnavailable)
	assert.ErrorContains(t, err, regenttest.Loopback(port+1))
	assert.NotContains(t, err.Error(), "hunter2")
}
