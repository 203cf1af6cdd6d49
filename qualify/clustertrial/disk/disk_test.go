package disk_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/clustertrial/disk"
	"github.com/regent/regent/qualify/rig"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func TestAMainSitsOutAFullDisk(t *testing.T) {
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Prepare: func(m *rig.Main) {
		if m.Name == "c" { // a real main, which must take no notice
			require.NoError(t, disk.Set(m.Dir, disk.Full))
			return
		}
		m.Argv = slices.Insert(m.Argv, 1, "qualify")
		require.NoError(t, disk.Set(m.Dir, disk.Sound))
	}})
	a := c.Mains[0]
	awaitReported := func() {
		regenttest.Await(t, "a says that its disk takes no writes", func() bool {
			require.NoError(t, a.Failure())
			return slices.ContainsFunc(c.Status().Mains, func(m cluster.MainStatus) bool {
				return m.Name == a.Name && m.Problem == "its disk is not completing Raft's writes"
			})
		})
	}
	require.NoError(t, disk.Set(a.Dir, disk.Full))
	c.AwaitNewLeader(a)
	awaitReported()

	a.Kill()
	regenttest.Await(t, "a is missed", func() bool { return c.Status().Mains[0].Problem != "its disk is not completing Raft's writes" })
	require.NoError(t, a.Start())
	awaitReported()

	require.NoError(t, disk.Set(a.Dir, disk.Sound))
	c.Heal()

	elsewhere := filepath.Join(t.TempDir(), "real")
	refused := regenttest.Run(t, exec.CommandContext(t.Context(), c.Binary, "qualify", "main", "--data-dir", elsewhere, "--listen", c.NextAddress()))
	assert.Contains(t, refused.Stderr, "not the folder of a trial's main")
	assert.NoDirExists(t, elsewhere)
}
