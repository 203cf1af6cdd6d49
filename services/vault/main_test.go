package vault_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/vault"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func set(t *testing.T, c *regenttest.Cluster, name, value string, projects ...api.Name) {
	t.Helper()
	require.NoError(t, c.Client.Do(t.Context(), http.MethodPut, client.Path("secrets", name), vault.Setting{Value: value, Projects: projects}, nil))
}

// tamper writes to the database as no main would.
func tamper(t *testing.T, c *regenttest.Cluster, sql string) {
	t.Helper()
	_, err := c.DB.Exec(t.Context(), `SELECT regent_admit(); `+sql)
	require.NoError(t, err)
}
