package postgrestest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// Pooler puts a real PgBouncer in transaction mode before the server of the
// given URL, and returns the URL that leads through it. It hands out the server's
// connections in turn, so whatever relies on their state goes wrong at once.
func Pooler(t testing.TB, direct string, port int) string {
	t.Helper()
	u, err := url.Parse(direct)
	require.NoError(t, err)
	password, _ := u.User.Password()
	dir := t.TempDir()
	users, config := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", u.User.Username(), password), 0o600))
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
server_round_robin = 1
log_connections = 0
log_disconnections = 0
`, u.Hostname(), u.Port(), port, users), 0o600))

	binary, err := exec.LookPath("pgbouncer")
	if err != nil {
		binary = "/usr/sbin/pgbouncer" // off the PATH of all but root
	}
	cmd := exec.Command(binary, config)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--user", "postgres")
	}
	cmd.Stderr = t.Output()
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGKILL)
		_ = cmd.Wait()
	})
	u.Host = net.JoinHostPort("127.0.0.1", fmt.Sprint(port))
	require.Eventually(t, func() bool {
		conn, err := pgconn.Connect(t.Context(), u.String())
		return err == nil && conn.Close(t.Context()) == nil
	}, patience, 20*time.Millisecond)
	return u.String()
}
