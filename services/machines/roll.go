package machines

import (
	"context"
	"log/slog"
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

// roll is this main's copy of who may link. It follows the database, and is
// kept in the data folder.
type roll struct {
	node  *cluster.Node
	db    *authority.DB
	links *Links
	log   *slog.Logger
	wake  authority.Bell

	adopting sync.Mutex
	lastRead atomic.Pointer[time.Time]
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
	r := &roll{node: node, db: db, links: links, log: log, wake: authority.NewBell()}
	r.edition.Store(&saved)
	r.upcoming.Store(&reading{done: make(chan struct{})})
	node.Answer(revokedTopic, func() any { return r.edition.Load().Revoked })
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
	r.wake.Ring()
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
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { r.askPeers(ctx) })
	for ctx.Err() == nil {
		this := r.upcoming.Swap(&reading{done: make(chan struct{})})
		if this.err = r.read(ctx); this.err == nil {
			r.lastRead.Store(new(time.Now()))
		}
		close(this.done)
		read := time.Now()
		select {
		case <-cluster.Next(rollEvery):
		case <-r.wake:
			time.Sleep(rollRest - time.Since(read))
		case <-ctx.Done():
		}
	}
}

func (r *roll) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, rollTimeout)
	defer cancel()
	// A database that is another cluster's, or is behind, must not shut machines out.
	version, err := authority.Value[string](ctx, r.db, `SELECT coalesce((SELECT version FROM roll), '') FROM authority WHERE cluster = $1 AND mark >= $2`,
		r.node.Roster().Cluster, r.node.Mark().Count)
	if err != nil {
		return authority.ErrUnavailable // the main's health has the cause
	} else if version == r.edition.Load().Version {
		return nil
	}
	rows, err := authority.All[rollRow](ctx, r.db, `SELECT id, name, array_remove(ARRAY[key_id, next_key_id], NULL) AS keys, revoked_at IS NOT NULL AS revoked FROM machines`)
	if err != nil {
		return err
	}
	r.adopt(func(e *edition) *edition { return e.next(version, rows) })
	return nil
}

// adopt puts a new edition into effect, and only then on disk, which may be slow.
func (r *roll) adopt(change func(*edition) *edition) {
	r.adopting.Lock()
	defer r.adopting.Unlock()
	old := r.edition.Load()
	next := change(old)
	r.edition.Store(next)
	for _, id := range next.shutOut(old) {
		if l := r.links.Get(id); l != nil {
			l.cut()
		}
	}
	for keyID := range old.Keys {
		if _, kept := next.Keys[keyID]; !kept {
			r.shown.Delete(keyID)
		}
	}
	if err := r.node.Remember(rollFile, next); err != nil {
		r.log.Error("cannot save which machines may link", "error", err)
	}
}
