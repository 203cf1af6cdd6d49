package machines_test

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

func TestRevocationCutsEveryLinkAndOutlastsRestarts(t *testing.T) {
	c := start(t, regenttest.Options{Mains: 3})
	good, bad := c.Simulate("good"), c.Simulate("bad")
	ended := make(chan error, len(c.Mains))
	for _, m := range c.Mains {
		conn, err := bad.Dial(t.Context(), m)
		require.NoError(t, err)
		rosters, err := link.WatchRoster.Open(t.Context(), conn, struct{}{})
		require.NoError(t, err)
		require.NoError(t, rosters.Receive(&link.Roster{}))
		go func() { ended <- rosters.Receive(&link.Roster{}) }()
	}

	c.MustRegent("machine", "revoke", "BAD")
	regenttest.Await(t, "its stream ends on every main", func() bool { return len(ended) == len(c.Mains) })
	for _, m := range c.Mains {
		assert.Error(t, <-ended)
		_, err := bad.Dial(t.Context(), m)
		assert.Equal(t, regenttest.RefusedError(http.StatusUnauthorized), err)
	}
	assert.Contains(t, c.Regent("run", "--machine", "bad", "--", "true").Stderr, "machine bad is revoked")

	t.Log("the database loses the revocation")
	c.Tamper(`UPDATE machines SET revoked_at = NULL`)
	late := c.Simulate("late")
	for _, m := range c.Mains {
		assert.True(t, c.admits(m, late))
		assert.False(t, c.admits(m, bad))
	}
	c.awaitRow("the leader revokes it again", `machines WHERE revoked_at IS NOT NULL`)

	t.Log("a main restarts alone, without the database")
	a := c.Mains[0]
	regenttest.Await(t, "the roll is saved", func() bool {
		saved, _ := os.ReadFile(filepath.Join(a.Dir, "machines.json"))
		return strings.Contains(string(saved), "late")
	})
	for _, m := range c.Mains {
		m.Kill()
	}
	nowhere, err := url.Parse(c.DatabaseURL)
	require.NoError(t, err)
	nowhere.Host = c.NextAddress()
	require.NoError(t, a.Start("REGENT_DATABASE_URL="+nowhere.String()))
	assert.False(t, c.admits(a, bad))
	conn, err := good.Dial(t.Context(), a)
	require.NoError(t, err)

	t.Log("and hears of a revocation from the others")
	for _, m := range c.Mains[1:] {
		require.NoError(t, m.Start())
	}
	c.AwaitNewLeader(a)
	c.Client = client.New(client.Config{Mains: c.URLs()[1:], Token: c.Token, TLS: &tls.Config{RootCAs: good.TLS.RootCAs}})
	ctx, cancel := context.WithTimeout(t.Context(), regenttest.Patience)
	defer cancel()
	regenttest.Post[any](c.Cluster, client.Path("machines", "good", "revoke"), nil)
	rosters, err := link.WatchRoster.Open(ctx, conn, struct{}{})
	for err == nil {
		err = rosters.Receive(&link.Roster{})
	}
	require.NoError(t, ctx.Err(), "the link was not cut")
	assert.False(t, c.admits(a, good))
}

func logged(t *testing.T, b *rig.Broker, text string) bool {
	log, err := os.ReadFile(b.Log)
	require.NoError(t, err)
	return strings.Contains(string(log), text)
}
