// Package postgrestest gives each test an empty database on a real PostgreSQL,
// which the tests of one package share.
package postgrestest

import (
	"context"
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres"
)

var (
	cleanups []func()
	shared   = sync.OnceValues(start)
)

// Main runs a package's tests, then stops the server if any of them used it.
// Call it from TestMain.
func Main(m *testing.M) {
	m.Run()
	for _, cleanup := range cleanups {
		defer cleanup()
	}
}

func start() (*postgres.Server, error) {
	dir, err := os.MkdirTemp("", "regent-postgres-")
	if err != nil {
		return nil, err
	}
	cleanups = append(cleanups, func() { _ = os.RemoveAll(dir) })
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()
	server, err := postgres.Start(context.Background(), postgres.Config{Dir: dir + "/postgres", Port: port, Settings: []string{"max_connections=400"}})
	if err == nil {
		cleanups = append(cleanups, server.Close)
	}
	return server, err
}

// URL creates an empty database and returns its URL.
func URL(t testing.TB) string {
	t.Helper()
	server, err := shared()
	require.NoError(t, err)
	name := "test_" + strings.ToLower(rand.Text())
	admin := Connect(t, server.URL())
	_, err = admin.Exec(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	require.NoError(t, admin.Close(t.Context()))
	u, err := url.Parse(server.URL())
	require.NoError(t, err)
	u.Path = "/" + name
	return u.String()
}

// Connect opens a connection that closes with the test.
func Connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Value returns the one value that a query finds.
func Value[T any](t testing.TB, conn *pgx.Conn, sql string, args ...any) (value T) {
	t.Helper()
	require.NoError(t, conn.QueryRow(t.Context(), sql, args...).Scan(&value))
	return value
}
