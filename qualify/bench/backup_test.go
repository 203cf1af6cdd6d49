package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
)

// seedHistory adds 4,000 ended sessions, some with sealed-looking environments,
// and three audit rows for each: about 7 MB, with the indexes.
const seedHistory = `WITH added AS (
		INSERT INTO sessions (id, person_id, machine_id, command, dir, env, restart, max_restarts, time_limit_seconds, grace_seconds, state, exit_code, started_at, ended_at, sent_in)
		SELECT left(md5(i::text), 16), (SELECT min(id) FROM people), (SELECT min(id) FROM machines), ARRAY['make', 'test', 'SHARD=' || i % 64, 'COMMIT=' || md5((i / 64)::text)],
			'/srv/checkouts/service-' || i % 200, CASE WHEN i % 4 = 0 THEN sha512(int8send(i)) || sha512(int8send(-i)) END, 'never', 0, 0, 10, 'exited', i % 7 / 6,
			now() - interval '30 days' + i * interval '3 s', now() - interval '30 days' + i * interval '3.1 s', md5((i / 1000)::text)
		FROM (SELECT coalesce(max(serial), 0) AS last FROM sessions) so_far, generate_series(last + 1, last + 4000) i RETURNING id, serial, started_at)
	INSERT INTO audit (at, generation, epoch, actor, address, action, subject)
	SELECT started_at, 1, serial / 50000, 'person-' || serial % 40, '10.0.0.' || serial % 250, action, id
	FROM added, unnest('{session.create,session.running,session.exited}'::text[]) action`

const captureTrials, restoreTrials = 9, 3

// flatMemory allows for the garbage collector, whose peaks differ from run to run.
const flatMemory = 1.5

// BenchmarkBackup captures and restores a database beside pg_dump and restic, at
// 100 MB and again once it has grown to 1 GB.
func BenchmarkBackup(b *testing.B) {
	c := regenttest.Start(b, regenttest.Options{Mains: 3, Brokers: 1})
	kit := filepath.Join(b.TempDir(), "kit")
	c.MustRegent("backup", "kit", "--out", kit)
	small, large := backUp(b, c, kit, 100), backUp(b, c, kit, 1000)
	atMost(b, "the leader's peak memory in a capture, 1 GB against 100 MB", large.capture, small.capture, flatMemory)
	atMost(b, "a restore's peak memory, 1 GB against 100 MB", large.restore, small.restore, flatMemory)
}

// peaks are resident memory, in MB.
type peaks struct{ capture, restore float64 }

func backUp(b *testing.B, c *regenttest.Cluster, kit string, megabytes int) (memory peaks) {
	fmt.Printf("\ndatabase: %d MB\n", grow(b, c, megabytes))
	dir := b.TempDir()
	target := filepath.Join(dir, "backups")
	peer := func(script, url string) time.Duration {
		cmd := exec.CommandContext(b.Context(), "bash", "-o", "pipefail", "-c", script, "peer", url)
		cmd.Env = append(os.Environ(), "RESTIC_PASSWORD=bench", "RESTIC_REPOSITORY="+dir+"/restic", "RESTIC_CACHE_DIR="+dir+"/cache")
		return watched(b, cmd, 0).took
	}
	var filled string
	empty := func() string { // with nothing left of the trial before
		if filled != "" {
			maintain(b, c, "DROP DATABASE "+filled+" WITH (FORCE)")
		}
		maintain(b, c, "CHECKPOINT")
		url := postgrestest.URL(b)
		filled = postgrestest.Connect(b, url).Config().Database
		return url
	}

	var id string
	leader, epoch := c.Leader(), c.Status().Epoch
	captures := inTurns(captureTrials, 0,
		way{"capture, with read-back", func() time.Duration {
			run := watched(b, c.Command(b.Context(), "backup", "create", "--to", target), leader.PID())
			id, memory.capture = run.printed, max(memory.capture, run.peak)
			return run.took
		}},
		way{"pg_dump into an empty restic repository", func() time.Duration {
			peer(`rm -rf "$RESTIC_REPOSITORY"; restic init`, "")
			return peer(`pg_dump "$1" | restic backup --stdin`, c.DatabaseURL)
		}})
	if elections := c.Status().Epoch - epoch; elections > 0 {
		b.Errorf("the captures caused %d elections", elections)
	}
	restores := inTurns(restoreTrials, 0,
		way{"restore", func() time.Duration {
			run := watched(b, c.Command(b.Context(), "restore", "--kit", kit, "--from", target, "--backup", id, "--data-dir", b.TempDir(), "--database-url", empty()), 0)
			memory.restore = max(memory.restore, run.peak)
			return run.took
		}},
		way{"restic into psql", func() time.Duration {
			return peer(`restic dump latest stdin | psql --quiet --single-transaction -v ON_ERROR_STOP=1 -f - "$1"`, empty())
		}})
	c.MustRegent("backup", "forget", target)
	fmt.Printf("peak memory: %.0f MB in the leader, %.0f MB in the restore\n", memory.capture, memory.restore)
	atMost(b, "capture against pg_dump and restic", captures[0].median(), captures[1].median(), 0.5)
	atMost(b, "restore against restic and psql", restores[0].median(), restores[1].median(), 1)
	return memory
}

// grow fills the database up to a size, and returns the size that it reached.
func grow(b *testing.B, c *regenttest.Cluster, megabytes int) (size int) {
	for ; size < megabytes; size = c.Count(`SELECT pg_database_size(current_database()) / 1000000`) {
		c.Tamper(`SET LOCAL synchronous_commit = off; ` + seedHistory)
	}
	maintain(b, c, "VACUUM ANALYZE")
	maintain(b, c, "CHECKPOINT")
	return size
}

func maintain(b *testing.B, c *regenttest.Cluster, sql string) {
	_, err := c.DB.Exec(b.Context(), sql)
	require.NoError(b, err)
}

type watchedRun struct {
	took    time.Duration
	peak    float64 // MB
	printed string
}

// watched runs cmd, and meanwhile samples the memory of pid, or else of cmd.
func watched(b *testing.B, cmd *exec.Cmd, pid int) (run watchedRun) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began, ended := time.Now(), make(chan error)
	require.NoError(b, cmd.Start())
	if pid == 0 {
		pid = cmd.Process.Pid
	}
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(20 * time.Millisecond):
			if memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfo(); err == nil {
				run.peak = max(run.peak, float64(memory.RSS)/1e6)
			}
		case err := <-ended:
			run.took, run.printed = time.Since(began), strings.TrimSpace(stdout.String())
			require.NoError(b, err, stderr.String())
			return run
		}
	}
}
