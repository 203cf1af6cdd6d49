package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
)

// seedHistory adds ended sessions with sealed-looking environments, and three
// audit rows for each: about 1.8 kB a session, with the indexes.
const seedHistory = `
	INSERT INTO sessions (id, person_id, machine_id, command, dir, env, restart, max_restarts, time_limit_seconds, grace_seconds, state, exit_code, started_at, ended_at, sent_in)
	SELECT left(md5(i::text), 16), (SELECT min(id) FROM people), (SELECT min(id) FROM machines), ARRAY['make', 'test', 'SHARD=' || i %% 64, 'COMMIT=' || md5((i / 64)::text)],
		'/srv/checkouts/service-' || i %% 200, CASE WHEN i %% 4 = 0 THEN sha512(int8send(i)) || sha512(int8send(-i)) END, 'never', 0, 0, 10, 'exited', i %% 7 / 6,
		now() - i * interval '3.1 s', now() - i * interval '3 s', md5((i / 1000)::text)
	FROM generate_series(1, %d) i;
	INSERT INTO audit (at, generation, epoch, actor, address, action, subject)
	SELECT started_at, 1, serial / 50000, 'person-' || serial %% 40, '10.0.0.' || serial %% 250, action, id
	FROM sessions, unnest('{session.create,session.running,session.exited}'::text[]) action`

// BenchmarkBackup captures and restores a database beside pg_dump and restic.
func BenchmarkBackup(b *testing.B) {
	for _, megabytes := range []int{100, 1000} {
		b.Run(strconv.Itoa(megabytes)+"MB", func(b *testing.B) { backUp(b, megabytes) })
	}
}

func backUp(b *testing.B, megabytes int) {
	c := regenttest.Start(b, regenttest.Options{Mains: 3, Brokers: 1})
	c.Tamper(fmt.Sprintf(seedHistory, megabytes*560))
	for _, sql := range []string{"VACUUM ANALYZE", "CHECKPOINT"} {
		_, err := c.DB.Exec(b.Context(), sql)
		require.NoError(b, err)
	}
	fmt.Printf("database: %d MB\n", c.Count(`SELECT pg_database_size(current_database()) / 1000000`))
	dir := b.TempDir()
	kit, target := filepath.Join(dir, "kit"), filepath.Join(dir, "backups")
	peer := func(script, url string) time.Duration {
		cmd := exec.CommandContext(b.Context(), "bash", "-o", "pipefail", "-c", script, "peer", url)
		cmd.Env = append(os.Environ(), "RESTIC_PASSWORD=bench", "RESTIC_REPOSITORY="+dir+"/restic", "RESTIC_CACHE_DIR="+dir+"/cache")
		began := time.Now()
		result := regenttest.Run(b, cmd)
		require.Zero(b, result.Code, result.Stderr)
		return time.Since(began)
	}
	var printed string
	ours := func(args ...string) time.Duration {
		began := time.Now()
		out, err := c.CLI(b.Context(), args...)
		require.NoError(b, err)
		printed = out
		return time.Since(began)
	}
	c.MustRegent("backup", "kit", "--out", kit)
	epoch := c.Status().Epoch
	capture := measure("capture, with read-back", 3, func() time.Duration { return ours("backup", "create", "--to", target) })
	require.Equal(b, epoch, c.Status().Epoch, "a capture caused an election")
	memory, err := (&process.Process{Pid: int32(c.Leader().PID())}).MemoryInfo()
	require.NoError(b, err)
	fmt.Printf("the leader's resident memory after capturing: %d MB\n", memory.RSS/1e6)
	dump := measure("pg_dump into an empty restic repository", 3, func() time.Duration {
		peer(`rm -rf "$RESTIC_REPOSITORY"; restic init`, "")
		return peer(`pg_dump "$1" | restic backup --stdin`, c.DatabaseURL)
	})
	restore := measure("restore", 1, func() time.Duration {
		return ours("restore", "--kit", kit, "--from", target, "--backup", printed, "--data-dir", dir+"/restored", "--database-url", postgrestest.URL(b))
	})
	load := measure("restic into psql", 1, func() time.Duration {
		return peer(`restic dump latest stdin | psql --quiet --single-transaction -v ON_ERROR_STOP=1 -f - "$1"`, postgrestest.URL(b))
	})
	atMost(b, "capture against pg_dump and restic", capture.median(), dump.median(), 0.5)
	atMost(b, "restore against restic and psql", restore.median(), load.median(), 1)
}
