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
			for _, table := range []string{"audit", "people", "tokens", "machines", "sessions", "secrets", "schedules", "schedule_runs", "dns_records", "certificates", "sites"} {
				assert.NotEmpty(t, before[table], table)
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
	p.MustRegent("schedule", "create", "often", "--machine", "m1", "--cron", "@every 1s", "--", "echo", `{"quoted", é}`)
	p.MustRegent("backup", "kit", "--out", filepath.Join(t.TempDir(), "kit"))
	p.MustRegent("backup", "create", "--to", t.TempDir())
	ann := p.NewPerson("ann", api.Operator)
	p.Grant(ann, []api.Name{"web"}, []api.Name{"m1"})
	p.Remove(p.NewPerson("bob", api.Viewer))
	regenttest.Await(t, "a run has ended and the site has a certificate", func() bool {
		return p.Count(`SELECT count(*) FROM schedule_runs WHERE outcome = 'ran'`) > 0 && p.Count(`SELECT count(key) FROM certificates`) > 0
	})
	p.Mains[0].Kill()
	return p.DB
}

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
