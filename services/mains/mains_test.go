package mains_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func wantEnd(t *testing.T, p *rig.Process, why string) {
	t.Helper()
	regenttest.Await(t, p.Name+" ends", func() bool { return !p.Running() })
	assert.ErrorContains(t, p.Failure(), why)
}

func TestAnInvitationAdmitsOneMain(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	token := c.MustRegent("cluster", "invite")
	b, d := c.AddMain("b"), c.AddMain("d")
	require.NoError(t, b.Start("REGENT_JOIN= "+token[:40]+"\r\n"+token[40:])) // as a mail program wraps it
	regenttest.Await(t, "b joins", func() bool { return cluster.Joined(b.Dir) })

	for why, token := range map[string]string{
		"the token is used":      token,
		"the token is not whole": token[:len(token)-9],
		"is for a machine":       c.MustRegent("machine", "invite", "laptop"),
	} {
		require.NoError(t, d.Start("REGENT_JOIN="+token))
		wantEnd(t, &d.Process, why)
	}
	late := c.MustRegent("cluster", "invite")
	_, err := c.DB.Exec(t.Context(), `SELECT regent_admit(); UPDATE invitations SET expires_at = now()`)
	require.NoError(t, err)
	require.NoError(t, d.Start("REGENT_JOIN="+late))
	wantEnd(t, &d.Process, "expired")

	// The same command line works again, so a unit file can keep it.
	b.Stop()
	require.NoError(t, b.Start("REGENT_JOIN="+token))
	c.Mains = c.Mains[:2]
	c.Heal()
	assert.Len(t, c.Status().Mains, 2)
}

func TestARemovedMainStaysOut(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Brokers: 1})
	rest := c.Members()

	rest[0].Kill()
	regenttest.Await(t, "the leader misses it", func() bool { return len(c.Status().Problems) > 0 })
	assert.Contains(t, c.Regent("cluster", "remove", rest[1].Name).Stderr, "no quorum")
	c.Heal()

	// Even the leader can be removed. A copy of its folder never hears of it.
	gone := c.Leader()
	rest = c.Members()
	unaware := filepath.Join(t.TempDir(), "roster.json")
	require.NoError(t, os.Link(filepath.Join(gone.Dir, "roster.json"), unaware))
	out := c.MustRegent("cluster", "remove", gone.Name)
	assert.Contains(t, out, "the database credentials")
	assert.Contains(t, out, "the CA's key")
	wantEnd(t, &gone.Process, "was removed")
	c.AwaitSession(c.Launch("true").ID, "exited") // so the broker has had time to hear

	// Everyone restarts. With no other main to tell it, the broker still shuns it.
	broker := c.Brokers[0]
	for _, p := range []*rig.Process{&rest[0].Process, &rest[1].Process, &broker.Process} {
		p.Kill()
	}
	require.NoError(t, os.Rename(unaware, filepath.Join(gone.Dir, "roster.json")))
	require.NoError(t, os.Remove(broker.Log))
	require.NoError(t, gone.Start())
	require.NoError(t, broker.Start())
	var log []byte
	regenttest.Await(t, "the broker has tried the others", func() bool {
		log, _ = os.ReadFile(broker.Log)
		return strings.Contains(string(log), "main="+rest[0].Name) && strings.Contains(string(log), "main="+rest[1].Name)
	})
	assert.NotContains(t, string(log), "main="+gone.Name)

	c.Mains = rest
	t.Cleanup(gone.Kill)
	c.Heal()
	wantEnd(t, &gone.Process, "was removed")
	assert.Len(t, c.Status().Mains, 2)
}

func TestAWipedMainNeitherVotesNorFoundsAndCanRejoin(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3})
	wiped := c.Mains[2]
	oldID := c.Status().Mains[2].ID
	wiped.Kill()
	require.NoError(t, os.RemoveAll(wiped.Dir))

	require.NoError(t, wiped.Start())
	wantEnd(t, &wiped.Process, "cannot found a cluster")

	token := "REGENT_JOIN=" + c.MustRegent("cluster", "invite")
	regenttest.Await(t, "it is missed", func() bool { return !c.Status().Mains[2].Healthy })
	require.NoError(t, wiped.Start(token))
	wantEnd(t, &wiped.Process, "regent cluster remove c")

	c.MustRegent("cluster", "remove", "c")
	require.NoError(t, wiped.Start(token)) // the refusal did not spend it
	require.NoError(t, c.AwaitHealthy(t.Context()))
	assert.NotEqual(t, oldID, c.Status().Mains[2].ID)
}
