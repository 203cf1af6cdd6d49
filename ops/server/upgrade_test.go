package server_test

import (
	"bytes"
	"context"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/ops/server"
	"github.com/regent/regent/services/api"
)

func TestEveryMigrationIsInTheSequence(t *testing.T) {
	files := 0
	require.NoError(t, filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "node_modules" {
			return fs.SkipDir
		} else if filepath.Ext(path) == ".sql" {
			files++
		}
		return err
	}))
	schema, err := server.Schema() // which refuses a gap or a twin
	require.NoError(t, err)
	assert.Len(t, schema, files)
}

// TestAnUpgradeKeepsEveryValue has a leader of each schema in turn take a database
// over. Each table is filled from a working cluster as soon as it exists.
func TestAnUpgradeKeepsEveryValue(t *testing.T) {
	t.Parallel()
	source := populate(t)
	for table, rows := range contents(t, source, columns(t, source)) {
		assert.NotEmpty(t, rows, "populate must fill %s", table)
	}
	schema, err := server.Schema()
	require.NoError(t, err)
	url := postgrestest.URL(t)
	conn := postgrestest.Connect(t, url)
	_, err = conn.Exec(t.Context(), `SET session_replication_role = replica`) // no fence, and tables in any order
	require.NoError(t, err)

	versions := make(chan int, 1)
	versions <- 1
	nodes := regenttest.StartNodes(t, 1, func(ctx context.Context, n *regenttest.Node) {
		for version := <-versions; ctx.Err() == nil; {
			db, err := authority.Open(url)
			if !assert.NoError(t, err) {
				return
			}
			running, stop := context.WithCancel(ctx)
			var keeper sync.WaitGroup
			keeper.Go(func() { authority.NewKeeper(n.Node, db, schema[:version], n.Log).Run(running) })
			select {
			case version = <-versions:
			case <-ctx.Done():
			}
			stop()
			keeper.Wait()
			db.Close()
		}
	})

	nodes.Leader()
	filled, values := map[string]bool{}, 0
	for version := 2; version <= len(schema); version++ {
		tables := columns(t, conn)
		for table, list := range tables {
			if !filled[table] {
				copyRows(t, source, conn, table, list)
				filled[table] = true
			}
		}
		before := contents(t, conn, tables)
		versions <- version
		regenttest.Await(t, "the next leader has migrated", func() bool {
			return postgrestest.Value[int](t, conn, `SELECT schema_version FROM authority`) == version
		})
		require.Equal(t, before, contents(t, conn, tables), "migration %d", version)
		if version == len(schema) {
			for table, rows := range before {
				values += len(rows) * (1 + strings.Count(tables[table], ","))
			}
		}
	}
	t.Logf("%d values were compared after the last of %d migrations", values, len(schema))

	t.Log("The main before the last is now too old")
	nodes.Leader()
	versions <- len(schema) - 1
	regenttest.Await(t, "it says why it does not lead", func() bool {
		status := nodes.All[0].Status()
		return status.Leader == "" && strings.Contains(strings.Join(status.Problems, " "), "too old to lead")
	})
}

// populate uses every feature, and returns the database of the stopped cluster.
func populate(t *testing.T) *pgx.Conn {
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 1, Brokers: 1}, 0)
	p.Publish("app."+regenttest.Zone, 8080)
	p.MustRegent("project", "create", "web")
	regenttest.Post[any](p.Cluster, "/api/v1/secrets", map[string]string{"name": "API_KEY", "value": "é\n\t\\"})
	p.MustRegent("secret", "grant", "API_KEY", "web")
	p.MustRegent("secret", "rotate-key")
	p.MustRegent("schedule", "create", "often", "--machine", "m1", "--cron", "@every 1s", "--", "echo", `{"quoted", é}`)
	p.MustRegent("backup", "kit", "--out", filepath.Join(t.TempDir(), "kit"))
	p.MustRegent("backup", "create", "--to", t.TempDir())
	ann := p.NewPerson("ann", api.Operator)
	p.Grant(ann, []api.Name{"web"}, []api.Name{"m1"})
	p.Remove(p.NewPerson("bob", api.Viewer))
	regenttest.Await(t, "the workers have filled their tables", func() bool {
		return p.Count(`SELECT count(*) FROM schedule_runs WHERE outcome = 'ran'`) > 0 && p.Count(`SELECT count(key) FROM certificates, edges, dns_records, leader_changes`) > 0
	})
	p.Mains[0].Kill()
	p.Tamper(hardToMake)
	return p.DB
}

// hardToMake is the rows that are short-lived, or take a browser, an agent or a restore.
const hardToMake = `
	INSERT INTO invitations VALUES ('\x00ff', 'machine', 'é', 'someone', now(), NULL);
	INSERT INTO links SELECT id, '\x00ff', 'recovery', '', now() FROM people WHERE name = 'ann' ON CONFLICT DO NOTHING;
	INSERT INTO recovery_codes SELECT id, '\x00ff' FROM people;
	INSERT INTO passkeys SELECT id, id::bytea, id, 'é "key"', 'https://example.test', '{"counter": 4294967295}' FROM people;
	INSERT INTO spent_challenges VALUES ('\x00ff', now());
	INSERT INTO throttles VALUES ('\x00ff', 3, now());
	INSERT INTO pairings SELECT id, hash, hash, 'laptop', 'run', 30, '::1', id, now() FROM tokens;
	INSERT INTO journals_read SELECT id FROM machines;
	INSERT INTO site_machines SELECT id FROM machines ON CONFLICT DO NOTHING;
	INSERT INTO repositories SELECT 'web', id, '/srv/é web', '' FROM machines;
	INSERT INTO agent_messages (id, session_id, person_id, sealed) SELECT id, id, person_id, '\x00ff' FROM sessions;
	INSERT INTO webhooks VALUES ('chat', 'https://example.test', '{}');
	INSERT INTO inbox (id, kind, key, subject, person_id, message, detail, approval) VALUES ('asked', 'permission', '', '', '', 'é', E'two\nlines', true)`

// columns lists the stored columns of each table but the fence's own.
func columns(t *testing.T, conn *pgx.Conn) map[string]string {
	return postgrestest.Value[map[string]string](t, conn, `SELECT json_object_agg(table_name, list) FROM (
		SELECT table_name, string_agg(quote_ident(column_name), ',') AS list FROM information_schema.columns JOIN pg_tables ON (schemaname, tablename) = (table_schema, table_name)
		WHERE table_schema = 'public' AND is_generated = 'NEVER' AND table_name <> 'authority' GROUP BY 1) tables`)
}

func copyRows(t *testing.T, from, to *pgx.Conn, table, list string) {
	var rows bytes.Buffer
	_, err := from.PgConn().CopyTo(t.Context(), &rows, `COPY `+table+` (`+list+`) TO STDOUT`)
	require.NoError(t, err, table)
	_, err = to.Exec(t.Context(), `DELETE FROM `+table+`; SELECT setval(oid, 1000000) FROM pg_class WHERE relkind = 'S' AND relname LIKE '`+table+`%'`)
	require.NoError(t, err, table)
	_, err = to.PgConn().CopyFrom(t.Context(), &rows, `COPY `+table+` (`+list+`) FROM STDIN`)
	require.NoError(t, err, table)
}

// contents leaves out the rows that record the takeovers themselves.
func contents(t *testing.T, conn *pgx.Conn, tables map[string]string) map[string][]string {
	rows := map[string][]string{}
	for table, list := range tables {
		where := map[string]string{"audit": " WHERE id <= 1000000"}[table]
		rows[table] = postgrestest.Value[[]string](t, conn, `SELECT ARRAY(SELECT ROW(`+list+`)::text FROM `+table+where+` ORDER BY 1)`)
	}
	return rows
}
