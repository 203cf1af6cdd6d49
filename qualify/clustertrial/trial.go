// Package clustertrial tries to break the promise on a disposable cluster.
//
// It starts PostgreSQL, three mains and a broker as real processes on loopback.
// Clients keep them at work while a seeded plan harms them; then every fault is
// healed, and all that was asked for must come about. What was seen on the way
// is the history, and package judge needs nothing else.
package clustertrial

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/qualify/clustertrial/history"
	"github.com/regent/regent/qualify/clustertrial/judge"
	"github.com/regent/regent/qualify/clustertrial/plan"
)

const (
	// MaxDuration keeps the history, which is held in memory, to some 100 MB.
	MaxDuration = time.Hour
	// overtime lets a slow machine get every workload through the faults.
	overtime = 2 * time.Minute
	// calm lets the clients that waited out a round get through before the next.
	calm = 300 * time.Millisecond
)

// Config is a trial's settings.
type Config struct {
	Dir      string // must not exist
	Binary   string
	Seed     uint64
	Duration time.Duration // the least for which faults fall
	Progress func(string)
}

type trial struct {
	Config
	*stage
	*recorder
	wishes wishes
}

// Run makes a trial and writes its files. The report is there from the start, and
// says "failed" until every check has passed. An error means that there is no verdict.
func Run(ctx context.Context, config Config) (report Report, err error) {
	if config.Dir, err = makeFolder(config.Dir); err != nil {
		return report, err
	}
	t := &trial{Config: config, recorder: newRecorder(config.Seed)}
	report = newReport(&t.history)
	if err := save(t.Dir, ReportFile, report); err != nil {
		return report, err
	}
	if err = t.run(ctx); ctx.Err() != nil {
		err = errors.New("the trial was interrupted")
	}
	report.conclude(&t.history, err)
	return report, errors.Join(err, report.write(t.Dir, &t.history))
}

func makeFolder(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(dir), 0o700)
	}
	if err != nil {
		return "", err
	}
	if err = os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s exists; give a new state folder", dir)
	}
	return dir, err
}

func (t *trial) run(ctx context.Context) (err error) {
	t.Progress("Starting PostgreSQL, three mains and a broker...")
	t.stage = &stage{}
	defer func() { err = errors.Join(err, t.strike(), t.readLogs()) }()
	if err := t.build(ctx, t.Binary, filepath.Join(t.Dir, "cluster")); err != nil {
		return err
	}
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	watchers.Go(func() { t.watchEpochs(watching) })
	t.watchZone()
	if err := t.prepare(ctx); err != nil {
		return fmt.Errorf("before any fault: %w", err)
	}

	t.Progress(fmt.Sprintf("Running the faults of seed %d for at least %s...", t.Seed, t.Duration))
	if err := t.storm(ctx); err != nil {
		return err
	}
	t.Progress("All is healed. Waiting for the work to finish...")
	t.converge(ctx)
	return t.collect(ctx)
}

// storm returns with every fault healed and every call ended.
func (t *trial) storm(ctx context.Context) error {
	var clients sync.WaitGroup
	defer clients.Wait()
	working, stopWorking := context.WithCancel(ctx)
	defer stopWorking()
	for _, w := range t.workloads() {
		clients.Go(func() { w.run(ctx, working) })
	}

	began, rounds := t.now(), 0
	for round := range plan.Rounds(t.Seed, len(t.rig.Mains)) {
		if err := errors.Join(t.inflict(ctx, round), t.revive(), ctx.Err()); err != nil {
			return err
		}
		recovered := t.demandChange(ctx, "")
		cluster.Sleep(ctx, calm)
		var idle bool
		t.note(func(h *history.History) {
			h.Storm = history.Span{From: began, To: t.now()}
			idle = h.Storm.Length() >= t.Duration && len(judge.Idle(h)) > 0
		})
		late := t.now() - began - t.Duration
		if rounds++; !recovered || rounds >= plan.Deck && late >= 0 && (!idle || late > overtime) {
			break
		}
	}
	return nil
}
