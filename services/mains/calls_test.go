package mains_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
	"github.com/regent/regent/services/sessions"
)

// keepCalling writes, reads, launches and follows output, call after call. The
// first function waits for a whole further round. The second stops, and checks
// that no call failed and each took effect once.
func keepCalling(t *testing.T, c *regenttest.Cluster) (awaitRound, check func()) {
	var rounds atomic.Int64
	const writes = 8                         // in a round, which has one launch
	pace := time.Tick(25 * time.Millisecond) // leaves the processor to the mains
	round := func(ctx context.Context) error {
		var name string
		for range writes {
			<-pace
			name = api.NewID()
			if _, err := client.Post[projects.Project](ctx, c.Client, client.Path("projects"), projects.New{Name: api.Name(name)}); err != nil {
				return err
			}
			if _, err := client.Get[projects.Project](ctx, c.Client, client.Path("projects", name)); err != nil {
				return err
			}
		}
		s, err := client.Post[sessions.Session](ctx, c.Client, client.Path("sessions"), sessions.New{Machine: "m1", Command: []string{"echo", name}})
		if err != nil {
			return err
		}
		var out strings.Builder
		if err = c.Client.CopyOutput(ctx, s.ID, true, &out, func(string) {}); err == nil {
			assert.Equal(t, name, strings.TrimSpace(out.String()))
		}
		return err
	}
	calling, stop := context.WithCancel(t.Context())
	var caller sync.WaitGroup
	t.Cleanup(caller.Wait)
	caller.Go(func() {
		for calling.Err() == nil && assert.NoError(t, round(t.Context())) {
			rounds.Add(1)
		}
	})
	return func() {
			before := rounds.Load()
			regenttest.Await(t, "calls go on", func() bool { return t.Failed() || rounds.Load() > before+1 })
		}, func() {
			stop()
			caller.Wait()
			assert.EqualValues(t, writes*rounds.Load(), c.Count(`SELECT count(*) FROM projects`))
			assert.EqualValues(t, rounds.Load(), c.Count(`SELECT count(*) FROM sessions`))
		}
}

// withSavedLogin returns a CLI that knows only the mains there are now.
func withSavedLogin(t *testing.T, c *regenttest.Cluster) func(args ...string) {
	ca, err := os.ReadFile(c.CAFile())
	require.NoError(t, err)
	home := t.TempDir()
	saved, err := json.Marshal(client.Login{Format: 1, Mains: c.URLs(), CA: string(ca), Token: c.Token})
	require.NoError(t, err)
	for _, config := range []string{".config", "Library/Application Support"} {
		require.NoError(t, os.MkdirAll(filepath.Join(home, config, "regent"), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(home, config, "regent", "login.json"), saved, 0o600))
	}
	return func(args ...string) {
		t.Helper()
		cmd := c.Command(t.Context(), args...)
		cmd.Env = []string{"HOME=" + home, "GORACE=" + os.Getenv("GORACE")}
		result := regenttest.Run(t, cmd)
		require.Zero(t, result.Code, result.Stderr)
	}
}

func awaitLog(t *testing.T, p *rig.Process, text string) {
	t.Helper()
	regenttest.Await(t, p.Name+" logs "+text, func() bool {
		log, _ := os.ReadFile(p.Log)
		return strings.Contains(string(log), text)
	})
}
