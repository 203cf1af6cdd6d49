package server_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func newProject(c *regenttest.Cluster, name string) regenttest.Request {
	return regenttest.Request{Method: http.MethodPost, Path: "/api/v1/projects", Token: c.Token, Body: `{"name": "` + name + `"}`}
}

// load writes from several clients. The returned function stops them, and checks
// that no call failed and that each took effect exactly once.
func load(t *testing.T, c *regenttest.Cluster) (acknowledged *atomic.Int64, check func()) {
	acknowledged = &atomic.Int64{}
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for ctx.Err() == nil {
				// A doubled write would be refused here, as a name that exists.
				_, err := client.Post[projects.Project](t.Context(), c.Client, client.Path("projects"), projects.New{Name: api.Name(api.NewID())})
				if !assert.NoError(t, err) {
					return
				}
				acknowledged.Add(1)
			}
		})
	}
	t.Cleanup(writers.Wait)
	return acknowledged, func() {
		stop()
		writers.Wait()
		assert.EqualValues(t, acknowledged.Load(), c.Count(`SELECT count(*) FROM projects`))
		assert.EqualValues(t, acknowledged.Load(), c.Count(`SELECT count(*) FROM audit WHERE action = 'project.create' AND subject IN (SELECT name FROM projects)`))
		assert.Zero(t, c.Count(`SELECT count(*) FROM (SELECT epoch, lag(epoch) OVER (ORDER BY id) AS before FROM audit) a WHERE epoch < before`), "an epoch wrote after its successor")
	}
}

func awaitWrites(t *testing.T, acknowledged *atomic.Int64) {
	before := acknowledged.Load()
	regenttest.Await(t, "writes go on", func() bool { return acknowledged.Load() > before+8 })
}

func TestARunOutlivesItsLeader(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Brokers: 1})
	dir := t.TempDir()
	run := c.Command(t.Context(), "run", "--dir", dir, "--", "sh", "-c",
		`echo ran >> runs; echo $REGENT_SESSION; until [ -e go ]; do sleep 0.05; done; echo after; exit 7`)
	stdout, err := run.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, run.Start())
	out := bufio.NewReader(stdout)
	line, err := out.ReadString('\n')
	require.NoError(t, err)
	regenttest.Await(t, "it is in the broker's tmux", func() bool {
		return exec.Command("tmux", "-S", filepath.Join(c.Brokers[0].Dir, "tmux.sock"), "has-session", "-t", "="+strings.TrimSpace(line)).Run() == nil
	})

	c.Leader().Kill()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))

	rest, err := io.ReadAll(out)
	require.NoError(t, err)
	assert.Equal(t, "after\n", string(rest))
	assert.EqualError(t, run.Wait(), "exit status 7")
	c.Heal()
	c.MustRegent("cluster", "handover") // a further leader finds nothing left to record
	c.AwaitSession(c.Launch("true").ID, "exited")
	runs, err := os.ReadFile(filepath.Join(dir, "runs"))
	require.NoError(t, err)
	assert.Equal(t, "ran\n", string(runs))
	assert.Equal(t, 1, c.Count(`SELECT count(*) FROM audit a JOIN sessions s ON s.id = a.subject WHERE action = 'session.exited' AND s.exit_code = 7`))
}

func TestNoWriteIsLostOrDoubledOverFiftyLeaderKills(t *testing.T) {
	c := regenttest.Start(t, regenttest.Options{Mains: 3})
	acknowledged, check := load(t, c)
	for range 50 {
		awaitWrites(t, acknowledged)
		old := c.Leader()
		old.Kill()
		c.AwaitNewLeader(old)
		c.Heal()
	}
	check()
	assert.Greater(t, c.Count(`SELECT epoch FROM authority`), 50)
}

func TestAFrozenLeadersOpenTransactionNeverCommits(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3})
	blocker := postgrestest.Connect(t, c.DatabaseURL)
	exec := func(sql string) {
		_, err := blocker.Exec(t.Context(), sql)
		require.NoError(t, err)
	}
	const inserting = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'active' AND query LIKE 'INSERT INTO projects%'`
	freezeMidWrite := func(name string) (landed bool) {
		old := c.Leader()
		// Reads go on, so the statement is prepared, and then waits past the fence.
		exec(fmt.Sprintf(`BEGIN; SELECT regent_admit(); INSERT INTO projects (name, created_at) VALUES ('%s', now())`, name))
		reply := c.SendLater(old, newProject(c, name))
		regenttest.Await(t, "the write is inside its transaction", func() bool { return c.Count(inserting) == 1 })
		old.Pause()
		c.AwaitNewLeader(old)
		exec(`ROLLBACK`)
		old.Resume()
		acknowledged := reply().Status == http.StatusCreated
		landed = c.Count(`SELECT count(*) FROM projects WHERE name = $1`, name) == 1
		assert.Equal(t, landed, acknowledged)
		c.Heal()
		return landed
	}

	assert.False(t, freezeMidWrite("fenced"))

	exec(`CREATE OR REPLACE PROCEDURE regent_fence(my_pass text)
		LANGUAGE sql AS 'SELECT regent_admit()'`)
	assert.True(t, freezeMidWrite("unfenced"), "with the fence removed, this test must be able to fail")
}

func TestAnIsolatedLeaderAndALostQuorumRefuseWritesAndRecover(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Relayed: true})
	wantRefused := func(m *rig.Main) {
		reply := c.Send(m, newProject(c, "refused"))
		assert.Equal(t, http.StatusServiceUnavailable, reply.Status, reply.Body)
		assert.NotEmpty(t, reply.Header.Get("Retry-After"))
		assert.Equal(t, http.StatusServiceUnavailable, c.Send(m, regenttest.Request{Path: "/readyz"}).Status)
		assert.Equal(t, http.StatusOK, c.Send(m, regenttest.Request{Path: "/healthz"}).Status)
		assert.Equal(t, http.StatusOK, c.Send(m, regenttest.Request{Path: "/api/v1/projects", Token: c.Token}).Status)
	}

	old := c.Leader()
	c.Network.Isolate(&old.Process) // from its peers; it still has the database and this client
	heir := c.AwaitNewLeader(old)
	wantRefused(old)
	assert.Equal(t, heir.Name, c.Status().Leader)
	c.Network.Heal()
	c.Heal()

	last := c.Leader()
	for _, m := range c.Members() {
		m.Kill()
	}
	regenttest.Await(t, "status says why", func() bool { return strings.Contains(c.MustRegent("cluster", "status"), "no quorum: 1 of 3 voters") })
	wantRefused(last)
	c.Heal()
	c.MustRegent("project", "create", "refused") // so it was not made before
}

func TestADroppedPulseIsForgottenOnceItIsBack(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 2, Relayed: true}) // of two, one's suspicion is no majority
	member := c.Members()[0]
	c.Network.Reset(&c.Leader().Process)
	mark := c.Count(`SELECT mark FROM authority`)
	regenttest.Await(t, "the member has had time to notice", func() bool { return c.Count(`SELECT mark FROM authority`) > mark+1 })
	regenttest.Await(t, "the member names the leader again", func() bool {
		return c.Send(member, newProject(c, "x")).Status == http.StatusMisdirectedRequest
	})
}

func TestAFailedHandoverIsNotReplayedAsASuccess(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3})
	leader, heir := c.Leader(), c.Members()[0]
	request := regenttest.Request{Method: http.MethodPost, Path: "/api/v1/cluster/handover", Token: c.Token, Key: "k", Body: `{"to": "` + heir.Name + `"}`}
	heir.Pause()
	for range 2 {
		assert.NotEqual(t, http.StatusOK, c.Send(leader, request).Status)
	}
}

func TestRestartsInAnyOrderChangeNothing(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3})
	membership := func() (ids []string) {
		for _, m := range c.Status().Mains {
			require.NotEqual(t, "joining", m.Role)
			ids = append(ids, m.ID)
		}
		return ids
	}
	before := membership()
	acknowledged, check := load(t, c)

	// In turn, each as soon as the last one's port opens.
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		for _, m := range c.Mains {
			m.Signal(sig)
			<-m.Exited()
			require.NoError(t, m.Start())
			regenttest.Await(t, "its port opens", func() bool {
				conn, err := net.Dial("tcp", m.Listen)
				return err == nil && conn.Close() == nil
			})
		}
		awaitWrites(t, acknowledged)
	}
	check()

	// All stop, and start in another order.
	for _, m := range c.Mains {
		m.Kill()
	}
	require.NoError(t, c.Mains[2].Start())
	require.NoError(t, c.Mains[1].Start())
	c.Leader()
	regenttest.Await(t, "status says that neither of the two may stop", func() bool {
		mains := c.Status().Mains
		return mains[0].SafeToStop && !mains[1].SafeToStop && !mains[2].SafeToStop
	})
	c.Heal()
	assert.Equal(t, before, membership())
	regenttest.Await(t, "status says that any one may stop", func() bool {
		mains := c.Status().Mains
		return mains[0].SafeToStop && mains[1].SafeToStop && mains[2].SafeToStop
	})
}

func TestHandoverAndSIGTERMFailNoCall(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3})
	acknowledged, check := load(t, c)
	awaitWrites(t, acknowledged)

	heir := c.Members()[0]
	assert.Equal(t, "Main "+heir.Name+" leads.", c.MustRegent("cluster", "handover", " "+strings.ToUpper(heir.Name)))
	assert.Equal(t, heir, c.Leader())
	assert.Contains(t, c.Regent("cluster", "handover", "z").Stderr, `no main is named "z"`)
	awaitWrites(t, acknowledged)

	c.Heal()
	old := c.Leader()
	old.Stop()
	log, err := os.ReadFile(old.Log)
	require.NoError(t, err)
	assert.Contains(t, string(log)[strings.LastIndex(string(log), "msg=leading"):], "handing leadership over")
	awaitWrites(t, acknowledged)
	check()
}
