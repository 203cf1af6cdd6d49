package restore_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/backup"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
)

func TestShowingABackupCanWaitForItsEnd(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	operate(t, c).follow("Prepare")
	id := string(archive.NewID(time.Now()))
	// Nothing wakes the worker for this one, so it has not even begun.
	c.Tamper(`INSERT INTO backups (id, target, generation, scheduled) SELECT '` + id + `', address, generation_id, false FROM backup_targets, authority`)

	var b backup.Backup
	require.NoError(t, c.Client.Do(t.Context(), http.MethodGet, client.Path("backups", id)+"?wait=60", nil, &b))
	assert.Equal(t, backup.Good, b.State)
}
