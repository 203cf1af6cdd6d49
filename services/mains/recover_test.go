package mains_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

func recoverFrom(t *testing.T, c *regenttest.Cluster, m *rig.Main, answer string, flags ...string) regenttest.Result {
	t.Helper()
	cmd := c.Command(t.Context(), append([]string{"cluster", "recover", "--data-dir", m.Dir, "--database-url", c.DatabaseURL}, flags...)...)
	cmd.Stdin = strings.NewReader(answer)
	return regenttest.Run(t, cmd)
}

func copyFile(t *testing.T, from, to string) {
	data, err := os.ReadFile(from)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(to, data, 0o600))
}

func TestARecoveryFencesOutAMajorityThatIsStillAlive(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Brokers: 1})
	survivor, old, broker := c.Mains[0], slices.Clone(c.Mains[1:]), c.Brokers[0]
	generation := func() int { return c.Count(`SELECT generation FROM authority`) }
	session := c.Launch("sleep", "600")
	c.AwaitSession(session.ID, "running")

	assert.Contains(t, recoverFrom(t, c, survivor, "yes").Stderr, "is running; stop it first")
	survivor.Kill()
	assert.Contains(t, recoverFrom(t, c, survivor, "yes").Stderr, "no recovery is needed")
	assert.Contains(t, recoverFrom(t, c, survivor, "yes", "--database-url", postgrestest.URL(t)).Stderr, "is not this cluster's")

	// The others go on where it cannot find them, with a newer roster and master key.
	c.Mains = old
	for _, m := range old {
		m.Kill()
		regenttest.Move(m, c.NextAddress())
		require.NoError(t, m.Start())
		regenttest.Await(t, "the roster has its address", func() bool { return slices.Contains(savedURLs(t, m), m.URL()) })
		c.AwaitLinks()
	}
	c.MustRegent("secret", "rotate-key")
	c.MustRegent("project", "create", "web")
	secret := regenttest.Request{Method: http.MethodPost, Path: client.Path("secrets"), Token: c.Token, Key: "k", Body: `{"name": "kept", "value": "still-the-same"}`}
	regenttest.Await(t, "a secret is set", func() bool { return c.Send(c.Leader(), secret).Status == http.StatusCreated })
	assert.Contains(t, recoverFrom(t, c, survivor, "yes").Stderr, "was away when master key")
	copyFile(t, filepath.Join(old[0].Dir, "keyring.json"), filepath.Join(survivor.Dir, "keyring.json"))

	regenttest.Await(t, "the preview warns of the living leader", func() bool {
		preview := recoverFrom(t, c, survivor, "no\n")
		require.Contains(t, preview.Stderr, "main b at")
		require.Contains(t, preview.Stderr, "nothing was changed")
		return strings.Contains(preview.Stderr, "A LEADER IS WRITING")
	})
	require.Equal(t, 1, generation())

	// The first recovery is as if cut short once the database has committed.
	before := filepath.Join(t.TempDir(), "before")
	require.NoError(t, os.CopyFS(before, os.DirFS(survivor.Dir)))
	require.Contains(t, recoverFrom(t, c, &rig.Main{Dir: before}, " Yes\r\n").Stdout, "generation 2")
	for _, m := range old {
		reply := c.Send(m, regenttest.Request{Method: http.MethodPost, Path: client.Path("projects"), Token: c.Token, Body: `{"name": "stale"}`})
		assert.NotEqual(t, http.StatusCreated, reply.Status)
	}
	regenttest.Await(t, "their status says why", func() bool { return strings.Contains(c.MustRegent("cluster", "status"), "was recovered") })
	for _, m := range old {
		m.Kill()
	}

	// The second is as if cut short before its last file.
	roster := filepath.Join(survivor.Dir, "roster.json")
	copyFile(t, roster, filepath.Join(before, "roster.json"))
	require.Contains(t, recoverFrom(t, c, survivor, "", "--yes", "--above", "6").Stdout, "generation 7")
	copyFile(t, filepath.Join(before, "roster.json"), roster)
	c.Mains = []*rig.Main{survivor}
	c.Heal()
	assert.Equal(t, 7, generation())
	assert.Equal(t, 1, c.Count(`SELECT count(*) FROM projects`))
	assert.Equal(t, 2, c.Count(`SELECT count(*) FROM audit WHERE action = 'cluster.recover'`))
	regenttest.Await(t, "a reply sealed by the others opens", func() bool { return c.Send(survivor, secret).Status == http.StatusCreated })
	awaitLog(t, &broker.Process, "generation=7")
	assert.Equal(t, "again", c.MustRegent("run", "--", "echo", "again"))
	assert.Contains(t, c.MustRegent("session", "show", session.ID), "running")

	// With only the old majority there, a restarted broker calls none of it.
	survivor.Kill()
	broker.Kill()
	require.NoError(t, os.Remove(broker.Log))
	for _, p := range []*rig.Process{&old[0].Process, &old[1].Process, &broker.Process} {
		require.NoError(t, p.Start())
		t.Cleanup(p.Kill)
	}
	awaitLog(t, &broker.Process, "main=a")
	c.Heal()
	for _, m := range old {
		wantEnd(t, &m.Process, "was removed")
	}
	c.AwaitLinks()
	log, err := os.ReadFile(broker.Log)
	require.NoError(t, err)
	assert.NotRegexp(t, "main=[bc]", string(log))

	c.AddMain("d")
	require.NoError(t, c.StartMains(t.Context()))
	whenFit(t, c, "cluster", "handover", "d")
	c.MustRegent("project", "create", "stale")
}
