package postgrestest

import (
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres"
)

const patience = 45 * time.Second

// Host is a PostgreSQL of a test's own, which can be replicated, promoted and harmed.
type Host struct {
	Port int

	t      testing.TB
	dir    string
	url    string
	close  func() // nil while it is down
	frozen []*process.Process
}

// StartPrimary starts an empty server.
func StartPrimary(t testing.TB, port int) *Host {
	t.Helper()
	h := newHost(t, port)
	h.Start()
	return h
}

func newHost(t testing.TB, port int) *Host {
	h := &Host{Port: port, t: t, dir: filepath.Join(t.TempDir(), "postgres")}
	t.Cleanup(func() {
		if h.Crash(); t.Failed() {
			log, _ := os.ReadFile(filepath.Join(h.dir, "log"))
			t.Logf("the log of the host at port %d ends:\n%s", port, log[max(0, len(log)-2000):])
		}
	})
	return h
}

// Start starts a host that is down.
func (h *Host) Start() {
	h.t.Helper()
	server, err := postgres.Start(h.t.Context(), postgres.Config{Dir: h.dir, Port: h.Port, Settings: []string{"wal_retrieve_retry_interval=20ms", "wal_keep_size=64MB"}})
	require.NoError(h.t, err)
	h.url, h.close = server.URL(), server.Close
}

// Standby starts a streaming replica of h.
func (h *Host) Standby(port int) *Host {
	t := h.t
	t.Helper()
	standby := newHost(t, port)
	require.NoError(t, os.Mkdir(standby.dir, 0o700))
	require.NoError(t, os.Link(filepath.Join(h.dir, "password"), filepath.Join(standby.dir, "password")))
	bin := Ask[string](h, `SELECT setting FROM pg_config WHERE name = 'BINDIR'`)
	out, err := exec.CommandContext(t.Context(), filepath.Join(bin, "pg_basebackup"), "--dbname", h.url, "--pgdata", filepath.Join(standby.dir, "data"),
		"--write-recovery-conf", "--checkpoint", "fast", "--no-sync", "--no-manifest").CombinedOutput()
	require.NoError(t, err, "%s", out)
	info, err := os.Stat(h.dir)
	require.NoError(t, err)
	owner := info.Sys().(*syscall.Stat_t)
	require.NoError(t, filepath.Walk(standby.dir, func(path string, _ fs.FileInfo, _ error) error {
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}))
	standby.Start()
	return standby
}

// URLOf names all the hosts, in order.
func URLOf(hosts ...*Host) string {
	u, _ := url.Parse(hosts[0].url) // the server made it
	for _, h := range hosts[1:] {
		u.Host += fmt.Sprintf(",127.0.0.1:%d", h.Port)
	}
	return u.String()
}

// Ask returns the one value that a query finds on a host.
func Ask[T any](h *Host, sql string, args ...any) T {
	h.t.Helper()
	conn := Connect(h.t, h.url)
	defer conn.Close(context.Background())
	return Value[T](h.t, conn, sql, args...)
}

// Set changes a setting, and returns once new connections have it.
func (h *Host) Set(name, value string) {
	h.t.Helper()
	conn := Connect(h.t, h.url)
	defer conn.Close(context.Background())
	_, err := conn.Exec(h.t.Context(), `ALTER SYSTEM SET `+name+` = $1`, pgx.QueryExecModeSimpleProtocol, value)
	require.NoError(h.t, err)
	Value[bool](h.t, conn, `SELECT pg_reload_conf()`)
	for began := time.Now(); Value[string](h.t, conn, `SELECT current_setting($1)`, name) != value; time.Sleep(time.Millisecond) {
		require.Less(h.t, time.Since(began), patience, "%s did not change", name)
	}
}

// Follow points a standby at a primary, or with nil at none.
func (h *Host) Follow(primary *Host) {
	h.t.Helper()
	source := ""
	if primary != nil {
		source = primary.url
	}
	h.Set("primary_conninfo", source)
	for began := time.Now(); primary == nil && Ask[bool](h, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'walreceiver')`); {
		require.Less(h.t, time.Since(began), patience, "it still receives")
	}
}

// AwaitCommit returns when the server of a URL first acknowledged a commit.
func AwaitCommit(t testing.TB, url string) time.Time {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	var conn *pgx.Conn
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if conn == nil || conn.IsClosed() {
			conn, _ = pgx.Connect(ctx, url) // it may be restarting
		} else if tag, err := conn.Exec(ctx, `SELECT pg_logical_emit_message(true, 'probe', '') WHERE NOT pg_is_in_recovery()`); err == nil && tag.RowsAffected() == 1 {
			defer conn.Close(ctx)
			return time.Now()
		}
	}
	t.Fatal("no commit was acknowledged")
	return time.Time{}
}

// Promote makes a standby a primary. It does not wait.
func (h *Host) Promote() {
	h.t.Helper()
	require.True(h.t, Ask[bool](h, `SELECT pg_promote(false)`))
}

// Freeze stops the server's processes, so that its connections go silent.
func (h *Host) Freeze() {
	h.t.Helper()
	file, err := os.ReadFile(filepath.Join(h.dir, "data", "postmaster.pid"))
	require.NoError(h.t, err)
	line, _, _ := strings.Cut(string(file), "\n")
	pid, err := strconv.ParseInt(line, 10, 32)
	require.NoError(h.t, err)
	h.frozen = FreezeFamily(h.t, int(pid))
}

// FreezeFamily stops a process and its children, and returns them.
func FreezeFamily(t testing.TB, pid int) []*process.Process {
	t.Helper()
	parent, err := process.NewProcess(int32(pid))
	require.NoError(t, err)
	require.NoError(t, parent.Suspend()) // first, so that it has no more
	children, err := parent.Children()
	require.NoError(t, err)
	for _, child := range children {
		_ = child.Suspend() // it may have ended
	}
	return append(children, parent)
}

// Crash ends the server at once, with nothing more sent to its standbys.
func (h *Host) Crash() {
	h.t.Helper()
	if h.close == nil {
		return
	} else if h.frozen == nil {
		h.Freeze()
	}
	for _, p := range h.frozen {
		_ = p.SendSignal(syscall.SIGQUIT) // it may have ended
		_ = p.Resume()
	}
	h.close()
	h.close, h.frozen = nil, nil
}
