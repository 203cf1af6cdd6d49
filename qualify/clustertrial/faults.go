package clustertrial

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/authority/postgres"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/qualify/clustertrial/disk"
	"github.com/regent/regent/qualify/clustertrial/history"
	"github.com/regent/regent/qualify/clustertrial/plan"
	"github.com/regent/regent/qualify/rig"
)

const (
	peerDelay     = 120 * time.Millisecond
	databaseDelay = 400 * time.Millisecond
)

// fault is a step of the plan, aimed at the stage.
type fault struct {
	target  string
	unlinks []string
	turn    *sync.Mutex // held throughout, if another fault would undo this one
	// do does the harm, calls wait, and undoes it.
	do func(wait func()) error
}

// inflict returns once every fault of a round has been healed.
func (t *trial) inflict(ctx context.Context, round plan.Round) error {
	var faults errgroup.Group
	for _, step := range round {
		faults.Go(func() error {
			if cluster.Sleep(ctx, step.After); ctx.Err() != nil {
				return ctx.Err()
			}
			f := t.aim(ctx, step.Kind, t.mains[(int(t.leader.Load())+step.Main)%len(t.mains)])
			if f.turn != nil {
				f.turn.Lock()
				defer f.turn.Unlock()
			}
			done := history.Fault{Span: history.Span{From: t.now()}, Kind: string(step.Kind), Target: f.target, Unlinks: f.unlinks}
			name := done.Kind + " of " + done.Target
			err := f.do(func() {
				if cluster.Sleep(ctx, step.Last); step.Siege {
					t.demandChange(ctx, name)
				}
			})
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			done.To = t.now()
			t.note(func(h *history.History) { h.Faults = append(h.Faults, done) })
			return nil
		})
	}
	return faults.Wait()
}

func (t *trial) aim(ctx context.Context, kind plan.Kind, m *main) fault {
	itself, others, allDatabases := []string{m.Name}, []rig.Flow{}, []rig.Flow{{}}
	for _, other := range t.mains {
		if other != m {
			others = append(others, rig.Between(m.Process, other.Process)...)
		}
	}
	return map[plan.Kind]fault{
		plan.Kill:      {m.Name, itself, &m.turn, t.restart(&m.daemon, m.Kill)},
		plan.Stop:      {m.Name, itself, &m.turn, t.restart(&m.daemon, m.Stop)},
		plan.Freeze:    {m.Name, itself, &m.turn, freeze(&m.daemon)},
		plan.Partition: {m.Name, itself, nil, both(cut(t.peers, rig.Around(m.Process)...), cut(t.databases, rig.Around(m.database)...))},
		plan.Split:     {m.Name, nil, nil, cut(t.peers, others...)},
		plan.Deaf:      {m.Name, itself, nil, cut(t.peers, rig.Flow{To: m.Process})},
		plan.Mute:      {m.Name, itself, nil, cut(t.peers, rig.Flow{From: m.Process})},
		plan.Delay:     {m.Name, nil, nil, delay(t.peers, peerDelay, rig.Around(m.Process)...)},
		plan.DiskStall: {m.Name, nil, &m.diskTurn, spoil(m, disk.Stalled)},
		plan.DiskFull:  {m.Name, nil, &m.diskTurn, spoil(m, disk.Full)},

		plan.DatabaseDelay:   {m.Name, nil, nil, delay(t.databases, databaseDelay, rig.Flow{To: m.database})},
		plan.DatabaseSilent:  {m.Name, nil, nil, cut(t.databases, rig.Flow{From: m.database})},
		plan.DatabaseCut:     {m.Name, nil, nil, cut(t.databases, rig.Around(m.database)...)},
		plan.DatabaseCutOff:  {"database", nil, nil, cut(t.databases, allDatabases...)},
		plan.DatabaseRestart: {"database", nil, &t.databaseTurn, t.restartDatabase(ctx, syscall.SIGINT)},
		plan.DatabaseCrash:   {"database", nil, &t.databaseTurn, t.restartDatabase(ctx, syscall.SIGQUIT)},

		plan.BrokerKill:   {machine, mainNames, &t.broker.turn, t.restart(t.broker, t.broker.Kill)},
		plan.BrokerFreeze: {machine, mainNames, &t.broker.turn, freeze(t.broker)},
		plan.BrokerMute:   {machine, mainNames, nil, cut(t.peers, rig.Flow{From: t.broker.Process})},
	}[kind]
}

func (t *trial) restart(d *daemon, end func()) func(func()) error {
	return func(wait func()) error {
		t.noteCrash(d)
		end()
		wait()
		return d.Start()
	}
}

func freeze(d *daemon) func(func()) error {
	return func(wait func()) error {
		d.Pause()
		defer d.Resume()
		wait()
		return nil
	}
}

func cut(n *rig.Network, flows ...rig.Flow) func(func()) error {
	return func(wait func()) error {
		defer n.Cut(flows...)()
		wait()
		return nil
	}
}

func delay(n *rig.Network, d time.Duration, flows ...rig.Flow) func(func()) error {
	return func(wait func()) error {
		defer n.Delay(d, flows...)()
		wait()
		return nil
	}
}

func both(outer, inner func(func()) error) func(func()) error {
	return func(wait func()) (err error) {
		outerErr := outer(func() { err = inner(wait) })
		return errors.Join(outerErr, err)
	}
}

func spoil(m *main, state disk.State) func(func()) error {
	return func(wait func()) error {
		if err := disk.Set(m.dir, state); err != nil {
			return err
		}
		wait()
		return disk.Set(m.dir, disk.Sound)
	}
}

// restartDatabase shuts PostgreSQL down with a signal: SIGINT cleanly, and SIGQUIT
// so that it has to recover from its log.
func (t *trial) restartDatabase(ctx context.Context, signal syscall.Signal) func(func()) error {
	return func(wait func()) error {
		lock, err := os.ReadFile(filepath.Join(t.databaseConfig.Dir, "data", "postmaster.pid"))
		if err != nil {
			return err
		}
		var pid int
		if _, err := fmt.Sscan(string(lock), &pid); err != nil {
			return err
		}
		if err := syscall.Kill(pid, signal); err != nil {
			return err
		}
		t.database.Close()
		wait()
		started, err := postgres.Start(ctx, t.databaseConfig)
		if err == nil {
			t.database = started
		}
		return err
	}
}

// revive starts again, as systemd would, whatever has ended unasked.
func (t *trial) revive() (err error) {
	for _, d := range slices.DeleteFunc(t.daemons(), func(d *daemon) bool { return !t.noteCrash(d) }) {
		err = errors.Join(err, d.Start())
	}
	return err
}

func (t *trial) noteCrash(d *daemon) (crashed bool) {
	failure := d.Failure()
	if failure != nil {
		t.note(func(h *history.History) {
			h.Crashes = append(h.Crashes, history.Crash{Process: d.Name, Detail: fmt.Sprintf("by %.3f s, %v", t.now().Seconds(), failure)})
		})
	}
	return failure != nil
}
