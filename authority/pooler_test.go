package authority_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
)

func createProject(ctx context.Context, c *regenttest.Cluster, name string) error {
	_, err := client.Post[projects.Project](ctx, c.Client, client.Path("projects"), projects.New{Name: api.Name(name)})
	return err
}

func TestEverythingWorksThroughAPooler(t *testing.T) {
	t.Parallel()
	direct := postgrestest.URL(t)
	pooled := postgrestest.Pooler(t, direct, regenttest.Ports(t))
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1, DatabaseURL: pooled}) // which migrates
	c.DB = postgrestest.Connect(t, direct)

	var writers errgroup.Group
	for range 8 {
		writers.Go(func() (err error) {
			for i := 0; i < 5 && err == nil; i++ {
				err = createProject(t.Context(), c, api.NewID())
			}
			return err
		})
	}
	require.NoError(t, writers.Wait())
	assert.Equal(t, "hello", c.MustRegent("run", "--machine", "m1", "--", "echo", "hello"))

	kit, target := filepath.Join(t.TempDir(), "kit"), filepath.Join(t.TempDir(), "backups")
	c.MustRegent("backup", "kit", "--out", kit)
	lines := strings.Split(c.MustRegent("backup", "create", "--to", target), "\n")
	empty := postgrestest.URL(t)
	c.MustRegent("restore", "--kit", kit, "--from", target, "--backup", lines[len(lines)-1], "--data-dir", filepath.Join(t.TempDir(), "new"),
		"--database-url", postgrestest.Pooler(t, empty, regenttest.Ports(t)))
	assert.Equal(t, 40, postgrestest.Value[int](t, postgrestest.Connect(t, empty), `SELECT count(*) FROM projects`))
}

func TestATakeoverThroughAPoolerEndsAStalledWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.url = postgrestest.Pooler(t, w.url, regenttest.Ports(t))
	w.start(2)
	for _, inside := range []bool{true, false} {
		landed, err := stallAcrossTakeover(w, inside)
		assert.Error(t, err)
		assert.Zero(t, landed)
	}
	_, term := w.term()
	assert.NoError(t, term.Write(t.Context(), note("afterwards")))
}
