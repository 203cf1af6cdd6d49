package bench

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
)

const (
	pageTrials = 101
	pagesTimed = `/ /inbox /cluster /machines /machines/m1 /projects /sessions /sessions?state=running /sessions?state=failed&machine=m1
		/sessions?project=p1 /sessions?archived=true /sessions/s100 /new/session /schedules /schedules/s1 /sites /dns /certificates /backups /secrets
		/people /webhooks /audit /audit?action=secret /audit?actor=person1&outcome=refused /account /jump?q=m1`
)

// BenchmarkDashboard times each page with 100 machines, 20,000 sessions and
// 200,000 audit rows, in turns with a tenth of that, and counts its queries.
func BenchmarkDashboard(b *testing.B) {
	small, large := startDashboard(b, 10), startDashboard(b, 100)
	time.Sleep(5 * time.Second) // for which a new main shows absent machines' sessions as running, on another overview
	for page := range strings.FieldsSeq(pagesTimed) {
		var few, many series
		for range pageTrials {
			few, many = append(few, small.load(small.leader, page)), append(many, large.load(large.leader, page))
		}
		slices.Sort(few)
		slices.Sort(many)
		queries := large.queriesOf(page)
		assert.Equal(b, small.queriesOf(page), queries, "the queries of %s", page)
		atMost(b, fmt.Sprintf("%-38s %2d queries %5.2f ms", page, queries, many.median().Seconds()*1000), many.median(), few.median(), 2)
	}
}

// dashboard is a cluster with data, whose member's queries are counted.
type dashboard struct {
	user
	leader, member *rig.Main
	queries        atomic.Int64
}

func startDashboard(b *testing.B, machines int) *dashboard {
	d, database := &dashboard{user: user{b: b}}, postgrestest.URL(b)
	counted := d.countQueries(database)
	c := regenttest.Start(b, regenttest.Options{Mains: 2, DatabaseURL: database, Prepare: func(m *rig.Main) {
		if m.Name == "b" {
			d.member, m.Env = m, append(m.Env, "REGENT_DATABASE_URL="+counted)
		}
	}})
	c.MustRegent("cluster", "handover", "a")
	d.leader, d.user = c.Leader(), newUser(b, c, c.SignUp("someone", api.Owner).Token)
	fillHistory(c, machines, 200*machines, 2000*machines)
	for n := range 5 {
		c.MustRegent("schedule", "create", fmt.Sprint("s", n), "--cron", "@yearly", "--machine", "m1", "--", "true")
	}
	return d
}

func (d *dashboard) load(m *rig.Main, page string) time.Duration {
	began := time.Now()
	d.fetch(m, http.MethodGet, page, "", d.asBrowser)
	return time.Since(began)
}

// queriesOf takes the least of several counts, since the member's own work adds to some.
func (d *dashboard) queriesOf(page string) int64 {
	least := int64(math.MaxInt64)
	for range 15 {
		before := d.queries.Load()
		d.load(d.member, page)
		least = min(least, d.queries.Load()-before)
	}
	require.Positive(d.b, least)
	return least
}

// countQueries returns a URL by which a database's statements are counted on their way.
func (d *dashboard) countQueries(database string) string {
	config, err := pgconn.ParseConfig(database)
	require.NoError(d.b, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(d.b, err)
	var carrying sync.WaitGroup
	d.b.Cleanup(func() {
		listener.Close()
		carrying.Wait()
	})
	carry := func(main net.Conn) {
		defer main.Close()
		server, err := net.Dial(pgconn.NetworkAddress(config.Host, config.Port))
		if err != nil {
			return
		}
		defer server.Close()
		carrying.Go(func() { _, _ = io.Copy(main, server) })
		wire := io.TeeReader(main, server)
		for header := make([]byte, 4); ; header = make([]byte, 5) { // only the first message has no type before its length
			if _, err := io.ReadFull(wire, header); err != nil {
				return
			} else if header[0] == 'E' { // Execute
				d.queries.Add(1)
			}
			_, _ = io.CopyN(io.Discard, wire, int64(binary.BigEndian.Uint32(header[len(header)-4:]))-4)
		}
	}
	carrying.Go(func() {
		for main, err := listener.Accept(); err == nil; main, err = listener.Accept() {
			carrying.Go(func() { carry(main) })
		}
	})
	return (&url.URL{Scheme: "postgres", User: url.UserPassword(config.User, config.Password), Host: listener.Addr().String(), Path: config.Database, RawQuery: "sslmode=disable"}).String()
}
