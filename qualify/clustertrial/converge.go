package clustertrial

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/qualify/clustertrial/history"
	"github.com/regent/regent/qualify/clustertrial/judge"
	"github.com/regent/regent/qualify/dnssim"
)

const askEvery = 250 * time.Millisecond

// await repeats check until it passes, or patience runs out.
func await(ctx context.Context, check func(context.Context) error) error {
	for deadline := time.Now().Add(patience); ; cluster.Sleep(ctx, askEvery) {
		once, cancel := context.WithTimeout(ctx, patience)
		err := check(once)
		if cancel(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// demand awaits a condition, and records how that went.
func (t *trial) demand(ctx context.Context, d history.Demand, check func(context.Context) error) (met bool) {
	d.From = t.now()
	if err := await(ctx, check); err != nil {
		d.Unmet = err.Error()
	}
	d.To = t.now()
	t.note(func(h *history.History) { h.Demands = append(h.Demands, d) })
	return d.Unmet == ""
}

func (t *trial) demandChange(ctx context.Context, despite string) (met bool) {
	c := t.newClient()
	c.at = int(t.leader.Load())
	return t.demand(ctx, history.Demand{What: "a change is acknowledged", Despite: despite}, func(ctx context.Context) error { return c.increment(ctx, counters[0]) })
}

// converge demands all that was asked for among the faults, and helps with none of it.
func (t *trial) converge(ctx context.Context) {
	var demands sync.WaitGroup
	defer demands.Wait()
	for what, check := range map[string]func(*client, context.Context) error{
		"all mains are healthy under one leader":  (*client).agreed,
		"every main reads every counter":          (*client).counted,
		"every launch and slot has run":           (*client).allRun,
		"every key is rotated":                    (*client).rotated,
		"zone and edges have the wanted sites":    (*client).published,
		"a backup from among the faults restores": (*client).restorable,
	} {
		c := t.newClient()
		demands.Go(func() {
			t.demand(ctx, history.Demand{What: what}, func(ctx context.Context) error { return check(c, ctx) })
		})
	}
}

func (c *client) agreed(ctx context.Context) error {
	leaders := map[string]bool{}
	for _, m := range c.mains {
		var status struct {
			Leader   string
			Problems []string
		}
		if err := c.get(ctx, m, "cluster", &status); err != nil {
			return err
		}
		if leaders[status.Leader] = true; len(status.Problems) > 0 || len(leaders) > 1 {
			return fmt.Errorf("main %s has the leader %q, and the problems %q", m.Name, status.Leader, status.Problems)
		}
	}
	return nil
}

// counted ends each counter's history with reads, which show any increment that was lost.
func (c *client) counted(ctx context.Context) (err error) {
	for _, counter := range counters {
		for range c.mains {
			err = errors.Join(err, c.count(ctx, counter))
		}
	}
	return err
}

func (c *client) allRun(ctx context.Context) error {
	var wanted []string
	c.note(func(h *history.History) {
		wanted = judge.DueSlots(h)
		for _, call := range h.Acknowledged(history.Launch) {
			wanted = append(wanted, call.Key)
		}
	})
	runs, err := c.readRuns()
	if err = errors.Join(err, os.WriteFile(c.path(endFile), nil, 0o600)); err != nil {
		return err
	}
	ran := map[string]bool{}
	for _, run := range runs {
		ran[run.Name] = true
	}
	if i := slices.IndexFunc(wanted, func(name string) bool { return !ran[name] }); i >= 0 {
		return fmt.Errorf("%s has not run", wanted[i])
	}
	// Until a leader has its end on record, a session could be sent again.
	return c.none(ctx, `SELECT 'session ' || id || ' is ' || state FROM sessions WHERE state <> 'exited' AND created_at < $1`, c.history.StartedAt.Add(c.history.Storm.To))
}

func (c *client) rotated(ctx context.Context) error {
	return errors.Join(
		c.none(ctx, `SELECT 'rotation ' || id || ' is unfinished: ' || problem FROM key_rotations WHERE finished_at IS NULL`),
		c.none(ctx, `SELECT 'machine ' || name || ' has its first key' FROM machines WHERE key_id = $1`, c.wishes.machineKey),
	)
}

// none returns the first row of a query as an error.
func (c *client) none(ctx context.Context, sql string, args ...any) error {
	var found *string
	if err := c.witness.QueryRow(ctx, `SELECT (`+sql+` LIMIT 1)`, args...).Scan(&found); err != nil || found == nil {
		return err
	}
	return errors.New(*found)
}

func (c *client) published(ctx context.Context) error {
	entries := c.world.Entries(zone)
	for text, wanted := range c.wishes.texts {
		if slices.ContainsFunc(entries, func(e dnssim.Entry) bool { return e.Value == strconv.Quote(text) }) != wanted {
			return fmt.Errorf("the zone is wrong about %s, which is wanted: %t", text, wanted)
		}
	}
	for hostname, wanted := range c.wishes.sites {
		if slices.ContainsFunc(entries, func(e dnssim.Entry) bool { return string(e.Name) == hostname }) != wanted {
			return fmt.Errorf("the zone is wrong about %s, which is wanted: %t", hostname, wanted)
		}
	}
	for hostname, wanted := range c.wishes.sites {
		if err := c.served(ctx, hostname, map[bool]error{false: errUnpublished}[wanted]); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) restorable(ctx context.Context) error {
	if err := c.none(ctx, `SELECT 'backup ' || id || ' is ' || state FROM backups WHERE finished_at IS NULL`); err != nil {
		return err
	}
	_, err := c.rig.CLI(ctx, "backup", "verify", "--kit", c.path(kitFile), "--from", c.path(backupsDir), "--backup", c.wishes.backup, "--scratch", c.rig.Dir)
	return err
}
