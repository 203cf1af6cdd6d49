package authority

import (
	"context"
	"errors"

	"github.com/regent/regent/cluster"
)

// replication is how the primary keeps its commits.
type replication struct {
	Standbys    int
	Synchronous bool
	FsyncOff    bool
}

// replication needs no privilege. Without pg_read_all_stats a sender's state is
// hidden, and so a base backup or a WAL archiver passes for a standby.
func (db *DB) replication(ctx context.Context) (r replication, err error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	err = db.transact(ctx, db.control, func(ctx context.Context, tx *Tx) (err error) {
		r, err = One[replication](ctx, tx, `SELECT current_setting('synchronous_standby_names') <> '' AS synchronous, NOT current_setting('fsync')::boolean AS fsync_off,
			(SELECT count(*) FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid)
				WHERE a.datid IS NULL AND (r.state IS NULL OR r.state = 'streaming' AND r.replay_lsn IS NOT NULL)) AS standbys`)
		return err
	})
	return r, err
}

// judge turns the outcome of a probe into what status shows.
func (r replication) judge(err error) cluster.Database {
	d := cluster.Database{State: "ok", Standbys: r.Standbys, Synchronous: r.Synchronous, Warnings: []string{}}
	switch {
	case errors.Is(err, ErrBehind):
		return cluster.Database{State: "behind", Warnings: d.Warnings}
	case errors.Is(err, ErrForeign):
		return cluster.Database{State: "foreign", Warnings: d.Warnings}
	case err != nil && !errors.Is(err, errTooOld):
		return cluster.Database{State: "unavailable", Warnings: d.Warnings}
	}
	warn := func(text string) { d.Warnings = append(d.Warnings, text) }
	switch {
	case r.Standbys == 0 && r.Synchronous:
		d.SinglePointOfFailure = true
		warn("the database is a single point of failure, and changes wait: it needs a synchronous standby, and has none")
	case r.Standbys == 0:
		d.SinglePointOfFailure, d.CouldLoseCommits = true, true
		warn("the database is a single point of failure: it has no standby, so losing its disk loses all since the last backup")
	case !r.Synchronous:
		d.CouldLoseCommits = true
		warn("the database could lose commits in a failover: none waits for a standby; set synchronous_standby_names")
	case r.Standbys == 1:
		d.SinglePointOfFailure = true
		warn("the database's only standby is a single point of failure: commits wait for it; add another")
	}
	if r.FsyncOff {
		d.CouldLoseCommits = true
		warn("the database could lose commits in a power cut: fsync is off")
	}
	return d
}

// Database says how safe the database was when this main last looked.
func (k *Keeper) Database() cluster.Database {
	k.health.mu.Lock()
	defer k.health.mu.Unlock()
	if k.health.found.State == "" {
		return replication{}.judge(ErrUnavailable)
	}
	return k.health.found
}
