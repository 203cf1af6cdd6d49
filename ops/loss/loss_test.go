package loss_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/loss"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/api"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// awaitState waits until every main finds the database so. Then one that is not ok has no leader.
func awaitState(t *testing.T, c *regenttest.Cluster, state string) {
	t.Helper()
	for _, m := range c.Mains {
		regenttest.Await(t, "main "+m.Name+" finds the database "+state, func() bool {
			var status cluster.Status
			reply := c.Send(m, regenttest.Request{Path: client.Path("cluster"), Token: c.Token})
			return json.Unmarshal([]byte(reply.Body), &status) == nil && status.Database.State == state && (status.Leader != "") == (state == "ok")
		})
	}
}

// awaitMarks waits until Raft has recorded a mark that was raised after the call.
func awaitMarks(t *testing.T, c *regenttest.Cluster) {
	t.Helper()
	mark := c.Count(`SELECT mark FROM authority`)
	regenttest.Await(t, "Raft has a later mark", func() bool { return c.Count(`SELECT mark FROM authority`) > mark+2 })
}

func TestALaggingStandbyIsPromoted(t *testing.T) {
	t.Parallel()
	port := regenttest.Ports(t)
	primary := postgrestest.StartPrimary(t, port)
	standby := primary.Standby(port + 1)
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 2, Brokers: 1, DatabaseURL: postgrestest.URLOf(primary, standby)}, 0)
	c, host := p.Cluster, []string{"cluster", "accept-loss", "--data-dir", p.Mains[1].Dir}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	t.Cleanup(site.Close)
	publish := func(hostname string) {
		p.Publish(hostname, site.Listener.Addr().(*net.TCPAddr).Port)
		p.AwaitSite(hostname, sites.Live)
	}
	visit := func(hostname string) string {
		reply, err := p.Visitor(c.Mains[0]).Get("https://" + hostname)
		require.NoError(t, err)
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body)
		return string(body)
	}
	ran := filepath.Join(t.TempDir(), "ran")
	runs := func() []string {
		log, _ := os.ReadFile(ran)
		return strings.Fields(string(log))
	}
	assert.Contains(t, c.Regent(host...).Stderr, "no loss to accept")

	publish("old.example.test")
	bob := c.NewPerson("bob", api.Owner)
	c.MustRegent("schedule", "create", "often", "--machine", "m1", "--cron", "@every 1s", "--missed", "all", "--overlap", "allow", "--", "sh", "-c", `echo $REGENT_SCHEDULED_AT >> `+ran)
	c.Brokers[0].Stop()
	pending := c.Launch("sh", "-c", "echo pending >> "+ran).ID
	regenttest.Await(t, "the standby has all that", func() bool {
		return postgrestest.Ask[bool](standby, `SELECT EXISTS (SELECT FROM sessions WHERE id = $1)`, pending)
	})
	standby.Follow(nil)

	t.Log("What the standby misses: a launch, its end, schedule runs, a site, a session, a machine, a new key and a revocation")
	require.NoError(t, c.StartBroker(t.Context(), c.Brokers[0]))
	late, retired := c.NewBroker("late"), postgrestest.Value[string](t, c.DB, `SELECT key_id FROM machines`)
	require.NoError(t, c.StartBroker(t.Context(), late))
	awaitRetirement := func() {
		regenttest.Await(t, "m1's first key is retired", func() bool { return c.Count(`SELECT count(*) FROM machines WHERE key_id = $1`, retired) == 0 })
	}
	c.MustRegent("machine", "renew", "m1")
	awaitRetirement()
	c.AwaitSession(pending, "exited")
	c.AwaitLinks()
	publish("new.example.test")
	stray := c.AwaitSession(c.Launch("sleep", "600").ID, "running").ID
	c.Remove(bob)
	regenttest.Await(t, "a main has seen the revocation", func() bool {
		seen, _ := os.ReadFile(filepath.Join(c.Mains[0].Dir, "revocations.json"))
		return strings.Contains(string(seen), bob.ID) && len(runs()) > 2
	})
	awaitMarks(t, c)
	primary.Crash()
	standby.Promote()

	t.Log("It is detected and reported. Changes are held, and work goes on")
	awaitState(t, c, "behind")
	c.DB = postgrestest.Connect(t, postgrestest.URLOf(standby))
	const untouched = `SELECT mark + epoch + (SELECT count(*) FROM audit) FROM authority`
	before := c.Count(untouched)
	p.World.TakeCounts()
	assert.Contains(t, c.MustRegent("cluster", "status"), "regent cluster accept-loss")
	for _, m := range c.Mains {
		assert.Equal(t, http.StatusServiceUnavailable, c.Send(m, regenttest.Request{Method: http.MethodPost, Path: client.Path("projects"), Body: `{"name": "held"}`, Token: c.Token}).Status)
		assert.Equal(t, http.StatusServiceUnavailable, c.Send(m, regenttest.Request{Path: client.Path("people"), Token: bob.Token}).Status, "the database lets bob in")
		assert.Equal(t, http.StatusUnauthorized, c.Send(m, regenttest.Request{Method: http.MethodPost, Path: client.Path("host", "loss"), Body: `{}`, Token: bob.Token}).Status)
	}
	assert.Equal(t, "served", visit("new.example.test"))

	t.Log("A preview changes nothing, and nor does accepting another loss than the one shown")
	var plan loss.Plan
	require.NoError(t, json.Unmarshal([]byte(c.MustRegent(append(host, "--dry-run", "--json")...)), &plan))
	declined := c.Regent(host...)
	assert.Equal(t, 1, declined.Code)
	assert.Contains(t, declined.Stderr, "person "+bob.ID)
	own, _, err := cluster.HostAccess(c.Mains[0].Dir)
	require.NoError(t, err)
	asHost := client.New(client.Config{Mains: c.URLs(), TLS: own})
	defer asHost.Close()
	other := plan.Loss
	other.Found++
	assert.ErrorContains(t, asHost.Do(t.Context(), http.MethodPost, client.Path("host", "loss"), other, nil), "changed since the preview")
	assert.Equal(t, before, c.Count(untouched))
	assert.Zero(t, p.World.TakeCounts().Writes)

	t.Log("The mains restart, and the loss is accepted")
	for _, m := range c.Mains {
		m.Kill()
	}
	require.NoError(t, c.Mains[0].Start())
	regenttest.Await(t, "a main with no quorum knows the mark", func() bool { return strings.Contains(c.Regent("cluster", "status").Stdout, "Database: behind") })
	assert.Equal(t, http.StatusServiceUnavailable, c.Send(c.Mains[0], regenttest.Request{Path: client.Path("people"), Token: bob.Token}).Status)
	require.NoError(t, c.Mains[1].Start())
	regenttest.Await(t, "the plan is the same", func() bool { return strings.Contains(c.Regent(append(host, "--dry-run")...).Stdout, "person "+bob.ID) })
	c.MustRegent(append(host, "--yes")...)
	require.NoError(t, asHost.Do(t.Context(), http.MethodPost, client.Path("host", "loss"), plan.Loss, nil), "a repeat")
	awaitState(t, c, "ok")
	assert.Equal(t, 1, c.Count(`SELECT count(*) FROM audit WHERE action = 'database.accept-loss' AND actor = 'main b' AND refusal = ''`))
	assert.Equal(t, http.StatusUnauthorized, c.Send(c.Leader(), regenttest.Request{Path: client.Path("people"), Token: bob.Token}).Status)

	c.AwaitSession(pending, "exited") // by the journal, since the spool was trimmed
	regenttest.Await(t, "the session that was lost is offered", func() bool {
		return c.Count(`SELECT count(*) FROM inbox WHERE kind = 'session.adopt' AND subject = $1`, stray) == 1
	})
	assert.Equal(t, "afterwards", c.MustRegent("run", "--machine", "m1", "--", "echo", "afterwards"))
	made := len(runs())
	regenttest.Await(t, "the schedule goes on", func() bool { return len(runs()) > made })
	c.MustRegent("schedule", "pause", "often")
	all := slices.Sorted(slices.Values(runs()))
	assert.Equal(t, slices.Compact(slices.Clone(all)), all, "something ran twice")
	c.AwaitLinks()
	assert.Equal(t, "served", visit("old.example.test"))
	p.Publish("new.example.test", 9)
	regenttest.Await(t, "the record that the ledger lost is not taken for its own", func() bool {
		return c.Count(`SELECT count(*) FROM dns_records WHERE name = 'new.example.test' AND state = 'foreign'`) == 1
	})

	t.Log("The retired key does not stay, and the machine that was lost has a way back")
	awaitRetirement()
	regenttest.Await(t, "the machine is told", func() bool {
		log, _ := os.ReadFile(late.Log)
		return strings.Contains(string(log), "regent broker repoint")
	})
	late.Stop()
	c.MustRegent("broker", "repoint", "--data-dir", late.Dir, c.MustRegent("machine", "invite", "late"))
	require.NoError(t, late.Start())
	assert.Equal(t, "back", c.MustRegent("run", "--machine", "late", "--", "echo", "back"))

	t.Log("The copy that has the lost commits is now the one that is behind")
	assert.Greater(t, c.Count(`SELECT mark FROM authority`), int(plan.Loss.Recorded)+1000, "and was from the first moment")
	primary.Start()
	standby.Crash()
	awaitState(t, c, "behind")
	standby.Start()
	awaitState(t, c, "ok")
}

func TestAnOlderCopyIsHeldAndAnotherDatabaseCannotBeAccepted(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	a, host := c.Mains[0], []string{"cluster", "accept-loss", "--data-dir", c.Mains[0].Dir, "--yes"}
	restartOn := func(url, state string) {
		t.Helper()
		a.Stop()
		require.NoError(t, a.Start("REGENT_DATABASE_URL="+url))
		regenttest.Await(t, "the database is "+state, func() bool { return strings.Contains(c.Regent("cluster", "status").Stdout, "Database: "+state) })
	}
	c.MustRegent("project", "create", "kept")
	regenttest.Post[any](c, client.Path("secrets"), map[string]string{"name": "KEPT", "value": "correct horse"})
	a.Stop()
	name := c.DB.Config().Database
	_, err := c.DB.Exec(t.Context(), `CREATE DATABASE `+name+`_copy TEMPLATE `+name)
	require.NoError(t, err)
	restartOn(c.DatabaseURL, "ok")
	c.MustRegent("project", "create", "lost")
	c.MustRegent("secret", "rotate-key")
	awaitMarks(t, c)

	empty := postgrestest.URL(t)
	restartOn(empty, "foreign")
	assert.Regexp(t, "it is empty.*regent restore", c.Regent(host...).Stderr)
	assert.Zero(t, postgrestest.Value[int](t, postgrestest.Connect(t, empty), `SELECT count(*) FROM pg_tables WHERE schemaname = 'public'`))

	older := strings.Replace(c.DatabaseURL, name, name+"_copy", 1)
	sealedBy := func(url string) string {
		return postgrestest.Value[string](t, postgrestest.Connect(t, url), `SELECT substr(value, 1, 5)::text FROM secrets`)
	}
	require.NotEqual(t, sealedBy(c.DatabaseURL), sealedBy(older))
	restartOn(older, "behind")
	c.MustRegent(host...)
	assert.Equal(t, sealedBy(c.DatabaseURL), sealedBy(older), "the rotation is made good")
	c.MustRegent("project", "create", "lost")
	assert.Contains(t, c.MustRegent("project", "list"), "kept")
	assert.Contains(t, c.MustRegent("inbox", "list"), "database.loss")
}
