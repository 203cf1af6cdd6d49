package dnstrial

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/ops/regenttest/ledgertest"
	"github.com/regent/regent/qualify/dnssim"
)

func qualify(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), regenttest.Binary(t), append([]string{"qualify", "dns"}, args...)...)
}

func TestASimulatedRun(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	for why, args := range map[string][]string{
		"hidden prompt":       {"--provider", "rfc2136", "--zone", "a.test", "--confirm-zone", "a.test"},
		"and then as":         {"--provider", "route53", "--simulate", "--zone", "a.test", "--confirm-zone", "b.test"},
		"cloudflare, route53": {"--provider", "other", "--simulate"},
	} {
		refused := regenttest.Run(t, qualify(t, append(args, "--state-dir", dir)...))
		assert.Equal(t, 2, refused.Code)
		assert.Contains(t, refused.Stderr, why)
		assert.NoDirExists(t, dir)
	}

	args := []string{"--provider", "cloudflare", "--state-dir", dir, "--simulate", "--json"}
	result := regenttest.Run(t, qualify(t, args...))
	require.Zero(t, result.Code, result.Stderr)
	assert.Equal(t, len(stages), strings.Count(result.Stderr, "passed"))
	var printed Report
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &printed))
	assert.Equal(t, Passed, printed.Status)
	assert.True(t, printed.Simulated)
	info, err := os.Stat(dir)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o700), info.Mode().Perm())

	assert.Contains(t, regenttest.Run(t, qualify(t, args...)).Stderr, "give a new state folder")
	saved, err := ReadReport(dir)
	require.NoError(t, err)
	assert.Equal(t, printed, saved)
}

// converse runs cmd at a terminal, and types each answer after its prompt.
func converse(t *testing.T, cmd *exec.Cmd, started chan<- *os.Process, promptsAndAnswers ...string) (screen string) {
	terminal, err := pty.Start(cmd)
	require.NoError(t, err)
	defer terminal.Close()
	started <- cmd.Process
	var seen bytes.Buffer
	for i := 0; i < len(promptsAndAnswers); i += 2 {
		for !strings.HasSuffix(seen.String(), promptsAndAnswers[i]) {
			_, err := io.CopyN(&seen, terminal, 1)
			require.NoError(t, err, seen.String())
		}
		_, err := terminal.WriteString(promptsAndAnswers[i+1] + "\r")
		require.NoError(t, err)
	}
	_, _ = io.Copy(&seen, terminal) // Linux ends it with an error
	_ = cmd.Wait()
	return seen.String()
}

// This run is given a server of the test's own, and is killed during its first
// write: before it would ask any resolver or CA.
func TestCleanupAfterAKilledRun(t *testing.T) {
	t.Parallel()
	sim, _ := ledgertest.Simulator(t)
	sim.AddZone("example.test")
	sim.Add(dnssim.Entry{Name: "mail.example.test", Type: "A", TTL: 60, Value: "198.51.100.9"})
	dir, secret := filepath.Join(t.TempDir(), "new"), sim.Settings(provider.RFC2136, "")["key_secret"]
	args := []string{"--state-dir", dir, "--server", sim.Nameserver, "--key-name", "regent"}

	cmd := qualify(t, append(args, "--provider", "rfc2136")...)
	started := make(chan *os.Process, 1)
	kill := sync.OnceFunc(func() { assert.NoError(t, (<-started).Kill()) })
	sim.Misbehave(func(call dnssim.Call) dnssim.Fault {
		if call.Write {
			kill()
		}
		return dnssim.None
	})
	screen := converse(t, cmd, started, "zone: ", "example.test", "again: ", "Example.Test.", "(hidden): ", secret)
	assert.NotContains(t, screen, secret)
	report, err := ReadReport(dir)
	require.NoError(t, err, screen)
	assert.Equal(t, Failed, report.Status)
	assert.False(t, report.Simulated)
	regenttest.Await(t, "the write has landed", func() bool { return len(sim.Entries("example.test")) == 2 })

	screen = converse(t, qualify(t, append(args, "--cleanup")...), started, "(hidden): ", secret)
	assert.Contains(t, screen, "Removed "+string(report.TrialName)+" A.")
	left := sim.Entries("example.test")
	require.Len(t, left, 1)
	assert.EqualValues(t, "mail.example.test", left[0].Name)
	assert.Equal(t, 1, regenttest.Run(t, exec.Command("grep", "-rqF", secret, dir)).Code, "the secret is nowhere in the folder")
}
