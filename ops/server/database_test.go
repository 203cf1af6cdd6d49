package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

// everything digests every row of every table.
const everything = `SELECT coalesce(string_agg(md5(query_to_xml(format('SELECT t::text FROM %I t ORDER BY 1', tablename), false, false, '')::text), ' ' ORDER BY tablename), '')
	FROM pg_tables WHERE schemaname = 'public'`

func TestADatabaseBelongsToOneCluster(t *testing.T) {
	t.Parallel()
	ours, theirs := regenttest.Start(t, regenttest.Options{Mains: 1}), regenttest.Start(t, regenttest.Options{Mains: 1})
	token := theirs.MustRegent("cluster", "invite")
	ours.Mains[0].Stop()
	before := postgrestest.Value[string](t, ours.DB, everything)
	wantRefused := func(why, dir, database string, more ...string) {
		t.Helper()
		result := ours.Regent(append([]string{"main", "--data-dir", dir, "--listen", ours.NextAddress(), "--database-url", database}, more...)...)
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, why)
	}

	fresh := filepath.Join(t.TempDir(), "new")
	wantRefused("belongs to another cluster", fresh, ours.DatabaseURL)
	wantRefused("database is not this cluster's", fresh, ours.DatabaseURL, "--join", token)
	assert.False(t, cluster.Joined(fresh))
	theirs.Mains[0].Stop()
	wantRefused("belongs to another cluster", theirs.Mains[0].Dir, ours.DatabaseURL)
	assert.Equal(t, before, postgrestest.Value[string](t, ours.DB, everything))

	// Nor does a cluster take to an empty database, or a founder to another program's.
	other := postgrestest.URL(t)
	require.NoError(t, theirs.Mains[0].Start("REGENT_DATABASE_URL="+other))
	regenttest.Await(t, "status says so", func() bool { return strings.Contains(theirs.Regent("cluster", "status").Stdout, "it is empty") })
	conn := postgrestest.Connect(t, other)
	assert.Empty(t, postgrestest.Value[string](t, conn, everything))
	_, err := conn.Exec(t.Context(), `CREATE TABLE orders (id int)`)
	require.NoError(t, err)
	wantRefused("another program's tables", fresh, other)

	// No older server is installed, so this one is made to say that it is.
	_, err = conn.Exec(t.Context(), `CREATE FUNCTION current_setting(text) RETURNS text LANGUAGE sql
			RETURN CASE $1 WHEN 'server_version_num' THEN '130020' ELSE pg_catalog.current_setting($1) END;
		ALTER DATABASE `+conn.Config().Database+` SET search_path = public, pg_catalog`)
	require.NoError(t, err)
	wantRefused("use PostgreSQL 14 or later", fresh, other)
}

func TestEveryTableIsFenced(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	tables := postgrestest.Value[[]string](t, c.DB, `SELECT array_agg(format('%I.%I', schemaname, tablename)) FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')`)
	require.Contains(t, tables, "public.sessions")
	for _, table := range tables {
		_, err := c.DB.Exec(t.Context(), `DELETE FROM `+table)
		assert.ErrorContains(t, err, "did not enter through the fence", table)
	}
}

func TestStatusNamesADatabaseThatIsAway(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	a := c.Mains[0]
	a.Stop()
	require.NoError(t, a.Start("REGENT_DATABASE_URL=postgres://regent:hunter2@"+c.NextAddress()+"/regent"))
	var out string
	regenttest.Await(t, "status says so", func() bool {
		out = c.Regent("cluster", "status").Stdout
		return strings.Contains(out, "main a: the database is unavailable")
	})
	assert.Contains(t, out, "Leader: none")
	log, err := os.ReadFile(a.Log)
	require.NoError(t, err)
	assert.NotContains(t, out+string(log), "hunter2")
	assert.Equal(t, 401, c.Send(a, regenttest.Request{Path: "/api/v1/cluster", Token: c.Token + "0"}).Status)
}

func TestASingleMainRunsItsOwnDatabase(t *testing.T) {
	t.Parallel()
	// Deeper than a socket's path may be, and closed to the postgres account.
	r := &rig.Rig{Binary: regenttest.Binary(t), Dir: filepath.Join(t.TempDir(), strings.Repeat("deep ", 25)+"end")}
	require.NoError(t, os.Mkdir(r.Dir, 0o700))
	port := regenttest.Ports(t)
	a := r.NewMain("a", regenttest.Loopback(port), regenttest.Loopback(port))
	t.Cleanup(a.Stop)
	require.NoError(t, r.StartMains(t.Context()))
	regent := func(args ...string) regenttest.Result { return regenttest.Run(t, r.Command(t.Context(), args...)) }
	require.Zero(t, regent("project", "create", "kept").Code)

	// No port, and a socket behind two private folders.
	pidFile, err := os.ReadFile(filepath.Join(a.Dir, "postgres", "data", "postmaster.pid"))
	require.NoError(t, err)
	assert.Empty(t, strings.Split(string(pidFile), "\n")[5], "the line of its listen address")
	for _, path := range []string{a.Dir, filepath.Join(a.Dir, "postgres"), filepath.Join(a.Dir, "postgres", ".s.PGSQL.5432")} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), info.Mode().Perm(), path)
	}

	invite := regent("cluster", "invite")
	assert.Contains(t, invite.Stderr, "need a shared database")
	join := []string{"main", "--data-dir", filepath.Join(r.Dir, "b"), "--listen", regenttest.Loopback(port + 1), "--join", invite.Stdout}
	assert.Contains(t, regent(join...).Stderr, "need a shared database")
	assert.Contains(t, regent(append(join, "--database-url", postgrestest.URL(t))...).Stderr, "runs a private PostgreSQL")

	a.Kill()
	require.NoError(t, r.StartMains(t.Context()))
	assert.Contains(t, regent("project", "list").Stdout, "kept")
	a.Stop()
	assert.NoFileExists(t, filepath.Join(a.Dir, "postgres", "data", "postmaster.pid"))
}
