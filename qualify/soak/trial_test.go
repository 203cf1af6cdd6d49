package soak

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/clustertrial"
)

const wantedFaults = 2000

// trial returns a run's report, and its folder, which is the caller's to remove.
func trial(b *testing.B, binary string, seed int, duration string, env ...string) (report clustertrial.Report, dir string) {
	dir, err := os.MkdirTemp("", "regent-trial-")
	require.NoError(b, err)
	cmd := exec.CommandContext(b.Context(), binary, "qualify", "cluster", "--json", "--state-dir", filepath.Join(dir, "state"), "--seed", fmt.Sprint(seed), "--duration", duration)
	cmd.Env = append(os.Environ(), env...)
	result := regenttest.Run(b, cmd)
	require.NoError(b, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
	assert.Equal(b, report.Status == clustertrial.Passed, result.Code == 0)
	return report, dir
}

func BenchmarkTrialOfManySeeds(b *testing.B) {
	counts, seed := map[string]int{}, 0
	for counts["all faults"] < wantedFaults {
		seed++
		report, dir := trial(b, regenttest.Binary(b), seed, "75s")
		require.Equal(b, clustertrial.Passed, report.Status, "seed %d; see %s", seed, dir)
		require.NoError(b, os.RemoveAll(dir))
		for kind, count := range report.Faults {
			counts[kind] += count
		}
		counts["all faults"] += report.FaultCount()
	}
	fmt.Printf("%s: %d seeds passed\n", b.Name(), seed)
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf("| %s | %d |\n", kind, counts[kind])
	}
}

func BenchmarkTrialWithoutAGuard(b *testing.B) {
	binary := os.Getenv("REGENT_CONTROLS_BINARY")
	require.NotEmpty(b, binary, "run this through `make soak`, which builds the negative controls")
	for guard, checks := range map[string][]string{"fence": {"fenced"}, "journal": {"launches", "slots"}, "ledger": {"foreign"}} {
		report, dir := trial(b, binary, 1, "30s", "REGENT_WITHOUT="+guard)
		violations := 0
		for _, v := range report.Checks {
			if slices.Contains(checks, v.Name) && v.Examined > 0 {
				violations += v.Violations
			}
		}
		fmt.Printf("%s: without the %s, %s with %d violations of %v\n", b.Name(), guard, report.Status, violations, checks)
		require.Equal(b, clustertrial.Failed, report.Status, "see %s", dir)
		require.Positive(b, violations, "see %s", dir)
		require.NoError(b, os.RemoveAll(dir))
	}
}
