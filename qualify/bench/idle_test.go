package bench

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/qualify/rig"
)

const (
	// settling lets what a process allocated to start be collected.
	settling = 15 * time.Second
	statuses = 51
)

// BenchmarkIdle compares three mains with three Nomad servers that have nothing
// to do: their memory, and the whole process that asks who they are.
func BenchmarkIdle(b *testing.B) {
	regent, c := startRegent(b, false)
	nomad := startNomad(b)
	regent.settle()
	time.Sleep(settling)
	largest := func(who string, nodes []*rig.Process) (most float64) {
		for _, p := range nodes {
			memory, err := processOf(b, p).MemoryInfo()
			require.NoError(b, err)
			most = max(most, float64(memory.RSS))
		}
		fmt.Printf("%-62s %.1f MB\n", "resident memory of the largest idle "+who, most/1e6)
		return most
	}
	atMost(b, "idle memory: a main / a Nomad server", largest("main", regent.nodes), largest("Nomad server", nomad.nodes), 0.5)

	run := func(name string, command func() *exec.Cmd) time.Duration {
		return measure(name, statuses, func() time.Duration {
			cmd, began := command(), time.Now()
			out, err := cmd.CombinedOutput()
			require.NoError(b, err, "%s", out)
			return time.Since(began)
		}).median()
	}
	ours := run("regent cluster status", func() *exec.Cmd { return c.Command(b.Context(), "cluster", "status") })
	theirs := run("nomad server members", func() *exec.Cmd {
		return exec.CommandContext(b.Context(), os.Getenv("NOMAD"), "server", "members", "-address", nomad.leader)
	})
	atMost(b, "cluster status / server members", ours, theirs, 0.5)
}
