package audit_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/audit"
	"github.com/regent/regent/services/projects"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func list(t *testing.T, c *regenttest.Cluster, flags ...string) []audit.Record {
	t.Helper()
	var page api.List[audit.Record]
	require.NoError(t, json.Unmarshal([]byte(c.MustRegent(append([]string{"audit", "list", "--json", "--limit=0"}, flags...)...)), &page))
	return page.Items
}

func TestChangesRefusalsAndLeadersAreRecorded(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3})
	viewer := c.NewPerson("vic", api.Viewer)
	regenttest.Post[projects.Project](c, client.Path("projects"), projects.New{Name: "web"})
	require.Equal(t, 1, c.Regent("project", "create", "web").Code)
	member := c.Members()[0]
	require.Equal(t, http.StatusForbidden, c.Send(member, regenttest.Request{Path: client.Path("audit"), Token: viewer.Token}).Status)
	for range 20 {
		c.Send(member, regenttest.Request{Method: http.MethodDelete, Path: client.Path("secrets", "canary"), Token: "canary", Body: "canary"})
	}
	regenttest.Await(t, "every refusal is counted", func() bool {
		return c.Count(`SELECT coalesce(sum(count), 0)::int FROM audit WHERE refusal <> '' AND action IN ('project.create', 'secret.delete', 'GET /api/v1/audit')`) >= 22
	})

	describe := func(r audit.Record) string {
		require.WithinDuration(t, time.Now(), r.At, 10*time.Minute)
		require.NotZero(t, r.Epoch)
		return strings.Join([]string{r.Actor, r.Address, r.Action, r.Subject, r.Outcome, r.Refusal}, "|")
	}
	web := list(t, c, "--subject", " WEB ", "--action", "Project")
	require.Len(t, web, 2)
	require.Equal(t, "owner|127.0.0.1|project.create|web|refused|conflict", describe(web[0]))
	require.Equal(t, "owner|127.0.0.1|project.create|web|ok|", describe(web[1]))
	require.Equal(t, "vic|127.0.0.1|GET /api/v1/audit||refused|forbidden", describe(list(t, c, "--actor", "Vic", "--outcome", "refused")[0]))
	require.Equal(t, "(anonymous)|127.0.0.1|secret.delete||refused|unauthorised", describe(list(t, c, "--action", "secret.delete")[0]))
	require.NotContains(t, c.MustRegent("audit", "export"), "canary")

	old := c.Leader()
	old.Kill()
	c.AwaitNewLeader(old)
	led := list(t, c, "--action", "cluster.lead")[0]
	require.Greater(t, led.Epoch, web[1].Epoch)
	require.NotEqual(t, old.Name, led.Subject)
}

func TestFiltersPagesAndExport(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Prepare: func(m *rig.Main) { m.Argv = append(m.Argv, "--audit-days", "0") }})
	_, err := c.DB.Exec(t.Context(), `SELECT regent_admit(); INSERT INTO audit (at, generation, epoch, actor, address, action, subject)
		SELECT '2020-01-01Z'::timestamptz + n * interval '1 hour', 1, 100 + n % 2, 'ann', '10.0.0.' || n % 5, 'seed.plant', E'line\n' || n
		FROM generate_series(0, 2499) n`)
	require.NoError(t, err)
	for flags, want := range map[string]int{
		"--action=seed": 2500, "--action=see": 0, "--action=%": 0, "--epoch=101": 1250, "--address=10.0.0.1": 500,
		"--actor=ann --outcome=refused": 0, "--actor=ann --since=7d": 0,
		"--since=2020-01-02T00:00:00Z --until=2020-01-03T01:00:00+01:00": 24,
	} {
		require.Len(t, list(t, c, strings.Fields(flags)...), want, flags)
	}
	require.Equal(t, 2, c.Regent("audit", "list", "--since", "01/02/2020").Code)
	require.Contains(t, c.Regent("audit", "list", "--outcome", "bad").Stderr, "ok refused")

	exported := c.MustRegent("audit", "export", "--actor", "ann")
	lines := strings.Split(exported, "\n")
	require.Len(t, lines, 2500)
	for n, line := range lines {
		var r audit.Record
		require.NoError(t, json.Unmarshal([]byte(line), &r))
		require.Equal(t, fmt.Sprint("line\n", n), r.Subject)
	}
	reply := c.Send(c.Leader(), regenttest.Request{Path: client.Path("audit", "export") + "?actor=ann", Token: c.Token})
	require.Equal(t, "application/jsonl", reply.Header.Get("Content-Type"))
	require.Equal(t, exported+"\n", reply.Body)
}

func TestAFloodOfRefusalsIsWrittenAtABoundedRate(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	began := time.Now()
	for i := range 800 { // each about another subject
		_, err := client.Post[projects.Project](t.Context(), c.Client, client.Path("sessions"), map[string]any{"machine": "none", "command": []string{fmt.Sprint(i)}})
		require.Error(t, err)
	}
	c.Send(c.Leader(), regenttest.Request{Path: client.Path("secrets")})
	regenttest.Await(t, "a stranger's refusal gets past the flood", func() bool {
		return c.Count(`SELECT count(*) FROM audit WHERE action = 'GET /api/v1/secrets'`) == 1
	})
	rows := c.Count(`SELECT count(*) FROM audit WHERE action = 'session.create'`)
	require.Positive(t, rows)
	require.LessOrEqual(t, rows, 501+int(time.Since(began).Seconds()))
}
