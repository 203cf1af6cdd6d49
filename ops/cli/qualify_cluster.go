package cli

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/server"
	"github.com/regent/regent/qualify/clustertrial"
	"github.com/regent/regent/qualify/clustertrial/disk"
	"github.com/regent/regent/qualify/clustertrial/judge"
)

func (a *app) qualifyCluster() *cobra.Command {
	config := clustertrial.Config{Progress: func(text string) { fmt.Fprintln(a.stderr, text) }}
	cmd := &cobra.Command{
		Use: "cluster --state-dir NEW", Short: "Try to break a disposable cluster on this machine", Args: takes(),
		Long: `Start PostgreSQL, three mains and a broker on loopback, keep them at work, and
kill, freeze, partition and starve them. Then heal all, and judge what was seen.
It touches no existing cluster, and needs PostgreSQL and tmux but no root.

NEW gets report.json, history.json and timeline.html.`,
		Example: "  regent qualify cluster --state-dir trial\n  regent qualify cluster --state-dir longer --duration 10m --seed 7",
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Dir, "state-dir", "", "a `NEW` folder for the cluster and the report")
	_ = cmd.MarkFlagDirname("state-dir")
	flags.DurationVar(&config.Duration, "duration", 30*time.Second, "the least time for which faults fall")
	flags.Uint64Var(&config.Seed, "seed", 0, "deal the faults from `N` (default: a random one)")
	cmd.RunE = a.do(func(ctx context.Context, _ []string) (err error) {
		if strings.TrimSpace(config.Dir) == "" {
			return usagef("--state-dir is missing")
		} else if config.Duration <= 0 || config.Duration > clustertrial.MaxDuration {
			return usagef("--duration must be above zero and at most an hour; for more, run several seeds")
		}
		if !flags.Changed("seed") {
			config.Seed = rand.Uint64N(1_000_000)
		}
		if config.Binary, err = os.Executable(); err != nil {
			return err
		}
		report, err := clustertrial.Run(ctx, config)
		if err == nil {
			err = a.print(report, func() { a.verdicts(report, config.Dir) })
		}
		if err == nil && report.Status != clustertrial.Passed {
			return exitCode(1)
		}
		return err
	})
	return cmd
}

func (a *app) verdicts(report clustertrial.Report, dir string) {
	table(a, "CHECK,RESULT,EXAMINED,CLAIM", report.Checks, func(v judge.Verdict) []string {
		return []string{v.Name, choose(v.Passed, "passed", "FAILED"), strconv.Itoa(v.Examined), v.Claim}
	})
	for _, v := range report.Checks {
		for _, example := range v.Examples {
			a.say("%s: %s", v.Name, example)
		}
	}
	a.say("Seed %d %s: %d faults and %d epochs in %.0f s. The timeline is %s.", report.Seed, report.Status,
		report.FaultCount(), report.Epochs, report.StormSeconds, filepath.Join(dir, clustertrial.TimelineFile))
}

// qualifyMain is what a trial starts in place of `regent main`, so that the real
// one needs no switch that could spoil its disk.
func (a *app) qualifyMain() *cobra.Command {
	cmd := a.mainWith(func(ctx context.Context, config server.Config) (err error) {
		if config.Disk, err = disk.Under(config.DataDir); err != nil {
			return err
		}
		return server.Run(ctx, config)
	})
	cmd.Hidden = true
	return cmd
}
