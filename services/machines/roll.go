package machines

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

const (
	rollFile = "machines"
	// rollEvery leaves room for a slow read in the second that a revocation may take.
	rollEvery = 250 * time.Millisecond
	// rollRest keeps a fleet that enrols from being read once per machine.
	rollRest = 20 * time.Millisecond
	// rollTimeout gives up on a silent connection, for another one.
	rollTimeout = 2 * time.Second
)

// enrolled is a machine as the roll has it.
type enrolled struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// edition is the roll at one version. It does not change.
type edition struct {
	Version string              `json:"version"`
	Keys    map[string]enrolled `json:"keys"`
	// Revoked holds machine IDs and only grows, even if the database goes back.
	Revoked map[string]bool `json:"revoked"`
}

// roll is this main's copy of who may link. It follows the database, and is
// kept in the data folder.
type roll struct {
	node  *cluster.Node
	db    *authority.DB
	links *Links
	log   *slog.Logger
	wake  wake

	edition  atomic.Pointer[edition]
	upcoming atomic.Pointer[reading]
	shown    sync.Map // the IDs of the keys that this main has been shown
}

// reading is one look at the database.
type reading struct {
	done chan struct{}
	err  error
}

func newRoll(node *cluster.Node, db *authority.DB, links *Links, log *slog.Logger) (*roll, error) {
	saved, err := cluster.Recall[edition](node, rollFile)
	r := &roll{node: node, db: db, links: links, log: log, wake: newWake()}
	r.edition.Store(&saved)
	r.upcoming.Store(&reading{done: make(chan struct{})})
	return r, err
}

// find returns the machine of a key. It asks the database only about a key that
// it does not know, which may be newer than its copy.
func (r *roll) find(ctx context.Context, keyID string) (m enrolled, found bool, err error) {
	if m, found = r.edition.Load().Keys[keyID]; !found {
		err = r.catchUp(ctx)
		m, found = r.edition.Load().Keys[keyID]
	}
	if !found {
		return m, false, err
	}
	r.shown.Store(keyID, true)
	return m, true, nil
}

func (r *roll) revoked(machineID string) bool { return r.edition.Load().Revoked[machineID] }

// catchUp returns once the roll has all that was committed before the call.
func (r *roll) catchUp(ctx context.Context) error {
	next := r.upcoming.Load()
	r.wake.now()
	select {
	case <-next.done:
		return next.err
	case <-ctx.Done():
		return ctx.Err()
	case <-r.node.Context().Done():
		return authority.ErrNoLeader
	}
}

func (r *roll) watch(ctx context.Context) {
	for saved := r.edition.Load(); ctx.Err() == nil; {
		this := r.upcoming.Swap(&reading{done: make(chan struct{})})
		this.err = r.read(ctx)
		if current := r.edition.Load(); current != saved {
			if err := r.node.Remember(rollFile, current); err != nil {
				r.log.Error("cannot save which machines may link", "error", err)
			} else {
				saved = current
			}
		}
		close(this.done)
		time.Sleep(rollRest)
		select {
		case <-time.After(rollEvery):
		case <-r.wake:
		case <-ctx.Done():
		}
	}
}

type rollRow struct {
	enrolled
	Keys    []string
	Revoked bool
}

func (r *roll) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, rollTimeout)
	defer cancel()
	old := r.edition.Load()
	// A database that is another cluster's, or is behind, must not shut machines out.
	version, err := authority.Value[string](ctx, r.db, `SELECT coalesce((SELECT version FROM roll), '') FROM authority WHERE cluster = $1 AND mark >= $2`,
		r.node.Roster().Cluster, r.node.Mark().Count)
	if err != nil {
		return authority.ErrUnavailable // the main's health has the cause
	} else if version == old.Version {
		return nil
	}
	rows, err := authority.All[rollRow](ctx, r.db, `SELECT id, name, array_remove(ARRAY[key_id, next_key_id], NULL) AS keys, revoked_at IS NOT NULL AS revoked FROM machines`)
	if err != nil {
		return err
	}
	next := old.next(version, rows)
	r.edition.Store(next)
	for id := range next.Revoked {
		if l := r.links.Get(id); l != nil {
			l.cut()
		}
	}
	for keyID := range old.Keys {
		if _, kept := next.Keys[keyID]; !kept {
			r.shown.Delete(keyID)
		}
	}
	return nil
}

func (e *edition) next(version string, rows []rollRow) *edition {
	next := &edition{Version: version, Keys: map[string]enrolled{}, Revoked: map[string]bool{}}
	maps.Copy(next.Revoked, e.Revoked)
	for _, row := range rows {
		if row.Revoked || next.Revoked[row.ID] {
			next.Revoked[row.ID] = true
			continue
		}
		for _, keyID := range row.Keys {
			next.Keys[keyID] = row.enrolled
		}
	}
	return next
}
