package sites_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres"
	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/qualify/dnssim"
	"github.com/regent/regent/qualify/rig"
)

// trap holds the first caller who springs it, until the leader has been killed.
type trap struct {
	armed          atomic.Pointer[string]
	sprung, killed chan struct{}
}

func (tr *trap) spring(t *testing.T, step string) {
	if armed := tr.armed.Load(); armed != nil && *armed == step && tr.armed.CompareAndSwap(armed, nil) {
		tr.sprung <- struct{}{}
		select {
		case <-tr.killed:
		case <-t.Context().Done():
		}
	}
}

func TestALeaderKilledAtEachStepLeavesNoStrayRecord(t *testing.T) {
	t.Parallel()
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 3, Brokers: 1}, 0)
	tr := &trap{sprung: make(chan struct{}, 1), killed: make(chan struct{})}
	port := listen(t, func(w http.ResponseWriter, _ *http.Request) { tr.spring(t, "probe"); fmt.Fprint(w, "one") })
	p.World.Misbehave(func(call dnssim.Call) dnssim.Fault {
		if call.Write {
			tr.spring(t, fmt.Sprint(map[bool]string{false: "add ", true: "remove "}[call.Removes], call.Type))
		}
		return dnssim.None // so the write lands after its leader has died
	})
	killAt := func(step string, begin func()) {
		t.Log("killing the leader at:", step)
		tr.armed.Store(&step)
		begin()
		regenttest.Await(t, "the leader reaches: "+step, func() bool { return len(tr.sprung) > 0 })
		<-tr.sprung
		p.Leader().Kill()
		tr.killed <- struct{}{}
		p.Heal()
	}
	const stranger = `_acme-challenge.example.test TXT "someone else's"`
	p.World.Add(dnssim.Entry{Name: "_acme-challenge.example.test", Type: record.TXT, TTL: 60, Value: `"someone else's"`})

	var hostnames []string
	for i, step := range []string{"add A", "add CNAME", "add TXT", "remove TXT", "probe"} {
		hostname := fmt.Sprintf("s%d.example.test", i)
		hostnames = append(hostnames, hostname)
		killAt(step, func() {
			regenttest.Post[sites.Site](p.Cluster, client.Path("sites"), sites.NewSite{Hostname: hostname, Spec: sites.Spec{Port: port, OwnCertificate: strings.HasSuffix(step, "TXT")}})
		})
		p.AwaitSite(hostname, sites.Live)
		regenttest.Await(t, "no challenge is left", func() bool {
			return p.Count(`SELECT count(*) FROM dns_records WHERE type = 'TXT' AND state <> 'deleted'`) == 0
		})
	}
	for _, m := range p.Mains {
		for _, hostname := range hostnames {
			visitor := p.Visitor(m)
			regenttest.Await(t, "main "+m.Name+" serves "+hostname, func() bool { return visit(visitor, hostname) == "one" })
		}
	}

	killAt("remove CNAME", func() { p.MustRegent("unpublish", hostnames[0], "--detach") })
	killAt("remove A", func() {
		for _, hostname := range hostnames[1:] {
			require.NoError(t, p.Client.Do(t.Context(), http.MethodDelete, client.Path("sites", hostname), nil, nil))
		}
	})
	regenttest.Await(t, "no site is left", func() bool { return p.Count(`SELECT count(*) FROM sites`) == 0 })
	awaitZone(t, p, stranger)
}

// load visits a site through each main until stop, which returns what went wrong.
func load(t *testing.T, p *regenttest.Publisher, mains []*rig.Main) (progress func(), stop func() []string) {
	var visiting sync.WaitGroup
	var over atomic.Bool
	var failures sync.Map
	visits := make([]atomic.Int64, len(mains))
	for i, m := range mains {
		visitor := p.Visitor(m)
		visiting.Go(func() {
			for tick := time.Tick(5 * time.Millisecond); !over.Load(); <-tick {
				if got := visit(visitor, app); got != "one" {
					failures.Store(got, true)
				}
				if visits[i].Add(1)%10 == 0 {
					visitor.CloseIdleConnections()
				}
			}
		})
	}
	stop = func() (wrong []string) {
		over.Store(true)
		visiting.Wait()
		for failure := range failures.Range {
			wrong = append(wrong, failure.(string))
		}
		return wrong
	}
	t.Cleanup(func() { stop() })
	return func() {
		for i := range visits {
			before := visits[i].Load()
			regenttest.Await(t, "visits go on", func() bool { return visits[i].Load() > before+50 })
		}
	}, stop
}

func TestSitesOutliveTheLeaderTheDatabaseAndARestart(t *testing.T) {
	t.Parallel()
	config := postgres.Config{Dir: filepath.Join(t.TempDir(), "postgres"), Port: regenttest.Ports(t)}
	database, err := postgres.Start(t.Context(), config)
	require.NoError(t, err)
	stopDatabase := sync.OnceFunc(database.Close)
	t.Cleanup(stopDatabase)
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 3, Brokers: 1, Prepare: func(m *rig.Main) { m.Env = []string{"REGENT_DATABASE_URL=" + database.URL()} }}, 0)
	p.DB = postgrestest.Connect(t, database.URL())
	p.AwaitLinks()
	regenttest.Await(t, "Raft has a mark", func() bool { return p.Count(`SELECT mark FROM authority`) > 2 })
	p.MustRegent("publish", app, "--port", strconv.Itoa(serve(t, "one")))
	p.MustRegent("site", "front-door", "regent.example.test")
	awaitZone(t, p, alias(app), edgeAt(1), edgeAt(2), edgeAt(3), alias("regent.example.test"))

	leader := p.Leader()
	survivors := slices.DeleteFunc(slices.Clone(p.Mains), func(m *rig.Main) bool { return m == leader })
	door := p.Visitor(survivors[0])
	create := func(project string, header http.Header) string {
		request, _ := http.NewRequest(http.MethodPost, "https://regent.example.test/api/v1/projects", strings.NewReader(`{"name": "`+project+`"}`))
		request.Header = header
		return send(door, request)
	}
	owner := http.Header{"Authorization": {"Bearer " + p.Token}, "X-Forwarded-For": {"192.0.2.9"}}
	assert.Equal(t, "201", create("before", owner))
	assert.Equal(t, "401", create("stranger", http.Header{}))
	assert.Zero(t, p.Count(`SELECT count(*) FROM audit WHERE address = '192.0.2.9'`))

	progress, stop := load(t, p, survivors)
	echoes := socket(t, p.Visitor(survivors[0]), app)
	progress()
	p.World.TakeCounts()
	leader.Kill()
	assert.Equal(t, "201", create("during", owner), "through the front door, a failover is a pause")
	dead := edgeAt(1 + slices.Index(p.Mains, leader))
	awaitZone(t, p, slices.DeleteFunc([]string{alias(app), edgeAt(1), edgeAt(2), edgeAt(3), alias("regent.example.test")}, func(line string) bool { return line == dead })...)
	assert.Equal(t, 1, p.World.TakeCounts().Writes)

	stopDatabase()
	progress()
	assert.Empty(t, stop())
	assert.True(t, echoes())

	// One main and the broker start again, with no quorum and no database.
	for _, m := range survivors {
		m.Kill()
	}
	p.Brokers[0].Kill()
	require.NoError(t, leader.Start())
	require.NoError(t, p.Brokers[0].Start())
	visitor := p.Visitor(leader)
	regenttest.Await(t, "the site is served", func() bool { return visit(visitor, app) == "one" })
	saved, err := os.ReadFile(filepath.Join(leader.Dir, "edge.json"))
	require.NoError(t, err)
	assert.NotContains(t, string(saved), "example.test")

	// The database comes back as it was before the site, and changes nothing.
	older, err := postgres.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(older.Close)
	p.DB = postgrestest.Connect(t, older.URL())
	p.Tamper(regenttest.Alone + `UPDATE authority SET mark = 0; DELETE FROM sites; UPDATE edge_version SET version = 1`)
	regenttest.Await(t, "the edge refuses it", func() bool {
		log, _ := os.ReadFile(leader.Log)
		return strings.Contains(string(log), "the database is behind, or")
	})
	assert.Equal(t, "one", visit(visitor, app))
}
