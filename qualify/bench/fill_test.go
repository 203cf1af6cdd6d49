package bench

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
	"github.com/regent/regent/services/vault"
)

// fillHistory adds the machines m1, m2..., which are away, the projects p0 to p4,
// the sessions s1, s2..., of which each hundredth is running, and audit records.
func fillHistory(c *regenttest.Cluster, machines, sessions, records int) {
	for n := range machines {
		c.Simulate(fmt.Sprint("m", n+1))
	}
	c.Tamper(fmt.Sprintf(`
		UPDATE machines SET labels = '{"os": "linux"}', away = true, offline_since = now() - interval '1 hour';
		INSERT INTO projects SELECT 'p' || n, now() FROM generate_series(0, 4) n;
		INSERT INTO sessions (id, person_id, machine_id, project, command, dir, restart, max_restarts, time_limit_seconds, grace_seconds, state, started_at, ended_at)
		SELECT 's' || n, (SELECT id FROM people ORDER BY created_at DESC LIMIT 1), m.id, 'p' || n %% 5, ARRAY['make', 'job-' || n], '', 'never', 0, 0, 10,
			CASE WHEN n %% 100 = 0 THEN 'running' WHEN n %% 7 = 0 THEN 'failed' ELSE 'exited' END, now(), CASE WHEN n %% 100 > 0 THEN now() END
		FROM generate_series(1, %[2]d) n JOIN machines m ON m.name = 'm' || 1 + n / 3 %% %[1]d ORDER BY n;
		INSERT INTO audit (generation, epoch, actor, address, action, subject, refusal)
		SELECT 1, 1, 'person' || n %% 20, '127.0.0.1', (ARRAY['session.create', 'session.stop', 'secret.set'])[1 + n %% 3], 's' || n, CASE WHEN n %% 37 = 0 THEN 'forbidden' ELSE '' END
		FROM generate_series(1, %[3]d) n;
		ANALYZE`, machines, sessions, records))
}

// everything is what fillHistory leaves out, for %[1]d machines. The operator has
// all sessions, and may see few of the inbox's items. No delivery to w1 has arrived.
const everything = `
	INSERT INTO projects SELECT 'p' || n, now() FROM generate_series(5, %[1]d) n;
	INSERT INTO people (id, name, role, joined_at) SELECT 'u' || n, 'u' || n, 'operator', now() FROM generate_series(1, %[1]d) n;
	INSERT INTO tokens (id, hash, person_id, kind, name, scope, address, expires_at)
	SELECT 't' || n, sha256(int4send(n)), 'u' || 1 + n %% %[1]d, (ARRAY['token', 'login'])[1 + n %% 2], 't' || n, 'read', '127.0.0.1', now() + '1 day' FROM generate_series(1, %[1]d * 10) n;
	INSERT INTO project_grants SELECT id, 'p' || n FROM people, generate_series(0, 4) n WHERE role = 'operator';
	INSERT INTO machine_grants SELECT p.id, m.id FROM people p, machines m WHERE p.name IN ('operator', 'u' || substr(m.name, 2));
	UPDATE sessions SET agent = 'claude', prompt = 'Mend a test.', agent_state = 'working' WHERE ended_at IS NULL;
	INSERT INTO leader_changes (at, generation, epoch, leader, previous, cause, outage_ms) SELECT now(), 1, n, 'a', 'b', 'died', 27 FROM generate_series(1, %[1]d * 5) n;
	INSERT INTO schedules SELECT (jsonb_populate_record(s, jsonb_build_object('id', 'c' || n, 'name', 'c' || n, 'records', %[1]d))).* FROM schedules s, generate_series(1, %[1]d * 2) n;
	INSERT INTO schedule_runs (id, schedule_id, number, slot, attempt, count, outcome, exit_code, reason, due_at, started_at, ended_at, open)
	SELECT 'r' || s || '-' || n, 'c' || s, n, now() - interval '1 day', 1, 1, 'ran', 0, '', now(), now(), now(), false
	FROM generate_series(1, %[1]d * 2) s, generate_series(1, CASE s WHEN 1 THEN %[1]d ELSE 20 END) n;
	INSERT INTO inbox (id, kind, key, subject, message, approval, person_id, cleared_at)
	SELECT 'i' || n, 'run.failed', n, 'c' || n %% %[1]d, 'A run failed.', false, '', CASE WHEN n > %[1]d * 2 THEN now() END FROM generate_series(%[1]d * 50, 1, -1) n;
	INSERT INTO webhook_deliveries (webhook, type, data, state, attempts, next_attempt, last_error, finished_at)
	SELECT name, 'inbox.raised', '{}', CASE name WHEN 'w1' THEN 'failed' ELSE 'delivered' END, 1, NULL, CASE name WHEN 'w1' THEN 'refused' ELSE '' END, now()
	FROM generate_series(1, %[1]d * 10) n, webhooks;
	INSERT INTO backups (id, target, generation, scheduled, state, bytes, taken_at, finished_at)
	SELECT 'b' || n, address, generation_id, true, 'good', 1e6, now(), now() FROM generate_series(1, %[1]d) n, backup_targets, authority;
	ANALYZE`

// stage is a cluster that has used every feature.
type stage struct {
	*regenttest.Publisher
	b               *testing.B
	owner, operator user
	values          *strings.Replacer // of the $NAMES in a use
}

func startStage(b *testing.B, machines int) *stage {
	p := regenttest.StartPublisher(b, regenttest.Options{Mains: 1}, 0)
	s := &stage{Publisher: p, b: b, owner: newUser(b, p.Cluster, p.SignUp("someone", api.Owner).Token), operator: newUser(b, p.Cluster, p.SignUp("operator", api.Operator).Token)}
	fillHistory(p.Cluster, machines, 100*machines, 200*machines)
	require.NoError(b, p.StartBroker(b.Context(), p.NewBroker("real")))
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.Cleanup(server.Close)
	port := server.Listener.Addr().(*net.TCPAddr).Port

	var secrets vault.Import
	for n := 1; n <= machines; n++ {
		regenttest.Post[sites.Site](p.Cluster, client.Path("sites"), sites.NewSite{Hostname: fmt.Sprintf("s%d.example.test", n), Spec: sites.Spec{Machine: "real", Port: port}})
		secrets.Secrets = append(secrets.Secrets, vault.New{Name: fmt.Sprint("k", n), Setting: vault.Setting{Value: api.NewID(), Projects: []api.Name{api.Name(fmt.Sprint("p", n%5))}}})
	}
	require.NoError(b, p.Client.Do(b.Context(), http.MethodPut, client.Path("secrets"), secrets, nil))
	for n := range 5 {
		p.MustRegent("webhook", "add", fmt.Sprint("w", n), server.URL, "--kind", "backup")
	}
	p.MustRegent("schedule", "create", "c0", "--cron", "@yearly", "--machine", "real", "--", "true")
	p.MustRegent("backup", "kit", "--out", filepath.Join(b.TempDir(), "kit"))
	p.MustRegent("backup", "schedule", "--to", b.TempDir(), "--every", "0")
	launch := func(script string) string {
		return regenttest.Post[sessions.Session](p.Cluster, client.Path("sessions"), sessions.New{Machine: "real", Command: []string{"sh", "-c", script}}).ID
	}
	printed, waiting := launch(fmt.Sprintf("head -c %d /dev/urandom | base64", 7500*machines)), launch("cat")
	p.Tamper(fmt.Sprintf(everything, machines))
	p.AwaitSession(printed, "exited")
	p.AwaitSession(waiting, "running")
	regenttest.Await(b, "all sites are live", func() bool { return p.Count(`SELECT count(*) FROM sites WHERE state = 'live'`) == machines })
	_, err := p.DB.Exec(b.Context(), `VACUUM ANALYZE`) // or PostgreSQL would, in the midst of the timing
	require.NoError(b, err)
	s.values = strings.NewReplacer("$PORT", strconv.Itoa(port), "$URL", server.URL, "$PRINTED", printed, "$WAITING", waiting)
	return s
}
