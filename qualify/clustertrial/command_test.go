package clustertrial_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/clustertrial"
	"github.com/regent/regent/qualify/clustertrial/history"
	"github.com/regent/regent/qualify/clustertrial/judge"
	"github.com/regent/regent/qualify/clustertrial/plan"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func qualify(t *testing.T, args ...string) regenttest.Result {
	cmd := exec.CommandContext(t.Context(), regenttest.Binary(t), append([]string{"qualify", "cluster"}, args...)...)
	// A release takes no notice of a negative control, nor the trial of a real cluster.
	cmd.Env = append(os.Environ(), "REGENT_WITHOUT=ledger", "REGENT_URL=not a URL", "REGENT_DATABASE_URL=not a URL")
	return regenttest.Run(t, cmd)
}

func read[T any](t *testing.T, dir, name string) (value T) {
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

func TestAShortTrialPasses(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new folder")
	for _, args := range [][]string{{}, {"--state-dir", dir, "--duration", "0"}, {"--state-dir", dir, "--duration", "2h"}, {"--state-dir", dir, "--seed", "-1"}} {
		assert.Equal(t, 2, qualify(t, args...).Code, args)
		assert.NoDirExists(t, dir)
	}

	result := qualify(t, "--state-dir", dir, "--duration", "1s", "--seed", "1")
	require.Zero(t, result.Code, "%s%s", result.Stderr, result.Stdout)
	assert.Contains(t, qualify(t, "--state-dir", dir).Stderr, "give a new state folder")

	report := read[clustertrial.Report](t, dir, clustertrial.ReportFile)
	assert.Equal(t, "passed", report.Status)
	assert.Len(t, report.Faults, len(plan.Kinds))
	assert.Equal(t, report.Checks, judge.All(read[*history.History](t, dir, clustertrial.HistoryFile)), "the file is all that the verdicts rest on")
	assert.FileExists(t, filepath.Join(dir, clustertrial.TimelineFile))
}
