package bench

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
)

const (
	launchTrials = 101
	// betweenLaunches lets one trial's aftermath pass, as between a person's launches.
	betweenLaunches = 100 * time.Millisecond
)

// BenchmarkLaunch times a request for a session until its command's first line
// is read from a FIFO, the same for tmux and for Regent. The tmux server and
// the cluster are both running already, and the ways take turns.
func BenchmarkLaunch(b *testing.B) {
	c := regenttest.Start(b, regenttest.Options{Mains: 3, Brokers: 1})
	c.AwaitLinks()
	fifo := filepath.Join(c.Dir, "fifo")
	require.NoError(b, syscall.Mkfifo(fifo, 0o600))
	pipe, err := os.OpenFile(fifo, os.O_RDWR, 0)
	require.NoError(b, err)
	defer pipe.Close()
	lines := bufio.NewReader(pipe)
	command := []string{"sh", "-c", `echo ready; echo ready >"$0"; read -r _`, fifo}

	tmux := func(args ...string) *exec.Cmd {
		return exec.Command("tmux", append([]string{"-f", os.DevNull, "-S", filepath.Join(c.Dir, "bare.sock")}, args...)...)
	}
	require.NoError(b, tmux("new-session", "-d", "cat").Run())
	defer func() { require.NoError(b, tmux("kill-server").Run()) }()

	firstLine := func() {
		require.NoError(b, pipe.SetReadDeadline(time.Now().Add(regenttest.Patience)))
		_, err := lines.ReadString('\n')
		require.NoError(b, err)
	}
	process := func(cmd *exec.Cmd) time.Duration {
		began := time.Now()
		require.NoError(b, cmd.Start())
		firstLine()
		took := time.Since(began)
		require.NoError(b, cmd.Wait())
		return took
	}
	ways := []way{
		{"launch: tmux new-session", func() time.Duration { return process(tmux(append([]string{"new-session", "-d"}, command...)...)) }},
		{"launch: Regent's API", func() time.Duration {
			began := time.Now()
			c.Launch(command...)
			firstLine()
			return time.Since(began)
		}},
		{"launch: Regent's API, until the line is read back", func() time.Duration {
			defer firstLine()
			began := time.Now()
			var out link.Output
			require.NoError(b, c.Client.Do(b.Context(), http.MethodGet, client.Path("sessions", c.Launch(command...).ID, "output")+"?wait=30", nil, &out))
			took := time.Since(began)
			require.Contains(b, string(out.Data), "ready")
			return took
		}},
		{"launch: regent run --detach", func() time.Duration {
			return process(c.Command(b.Context(), append([]string{"run", "--detach", "--"}, command...)...))
		}},
	}
	took := inTurns(launchTrials, betweenLaunches, ways...)
	atMost(b, "launch to first output: Regent's API / tmux", took[1].median(), took[0].median(), 2)
	fmt.Printf("%-62s ratio  %9.3f\n", "launch to first output: regent run --detach / tmux", float64(took[3].median())/float64(took[0].median()))
}
