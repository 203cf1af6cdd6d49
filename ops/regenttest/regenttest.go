// Package regenttest gives a test a cluster of real processes on a real
// PostgreSQL, and verbs with which it reads as a story:
//
//	c := regenttest.Start(t, regenttest.Options{Mains: 3, Brokers: 1})
//	old := c.Leader()
//	old.Pause()
//	c.AwaitNewLeader(old)
//
// When the test has the race detector, so do the processes, and a race or a
// panic in any of them fails it.
package regenttest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/qualify/rig"
)

// Patience is how long a test waits for something that should happen.
const Patience = 45 * time.Second

var buildDir string

// Main runs a package's tests and cleans up what they shared. Call it from TestMain.
func Main(m *testing.M) {
	// Else every process lingers for a second when it exits.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
	defer func() { _ = os.RemoveAll(buildDir) }()
	postgrestest.Main(m)
}

var build = sync.OnceValues(func() (_ string, err error) {
	if built := os.Getenv("REGENT_TEST_BINARY"); built != "" { // by make, once for all packages
		return built, nil
	}
	if buildDir, err = os.MkdirTemp("", "regent-build-"); err != nil {
		return "", err
	}
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	binary := filepath.Join(buildDir, "regent")
	cmd := exec.CommandContext(context.Background(), "go", "build", fmt.Sprint("-race=", race), "-ldflags=-w", "-o", binary, "github.com/regent/regent")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return binary, nil
})

// Binary returns the path of the regent under test.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	require.NoError(t, err)
	return binary
}

// Ports reserves 31 loopback ports for the test, and returns the first.
func Ports(t testing.TB) int {
	t.Helper()
	first, reserved, err := rig.ReservePorts()
	require.NoError(t, err)
	t.Cleanup(func() { reserved.Close() })
	return first
}

// Loopback returns the address of a port.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Await fails the test unless done becomes true. It asks on the test's own
// goroutine, so done may fail the test too.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}
