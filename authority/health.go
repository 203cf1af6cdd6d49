package authority

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/regent/regent/cluster"
)

const (
	probeEvery     = time.Second
	probeWhileDown = 200 * time.Millisecond
)

// health tells the cluster whether this main could lead, before it has to.
type health struct {
	node   *cluster.Node
	db     *DB
	schema Schema
	log    *slog.Logger
	probed cluster.Signal

	mu       sync.Mutex
	database error // from the last probe
	found    cluster.Database
	version  int   // of the schema
	failure  error // of a term that failed although the probe passes
	until    time.Time
}

func (h *health) keepProbing(ctx context.Context) {
	for slow := 0; ctx.Err() == nil; {
		moved, wait, delay := h.db.hosts.moved.Changed(), probeEvery, time.Duration(0)
		if h.probe(ctx) == nil {
			delay = h.db.delay(ctx)
		} else {
			wait = probeWhileDown
		}
		h.node.SetDatabaseDelay(delay)
		if slow++; delay > 0 && delay < slowDelay {
			slow = 0
		} else if slow >= slowProbes {
			h.yieldToNearer(ctx)
		}
		select {
		case <-cluster.Around(wait):
		case <-moved:
		case <-ctx.Done():
		}
	}
}

func (h *health) probe(ctx context.Context) error {
	mark := h.node.Mark() // read first: the database is never behind an earlier mark
	s, err := h.db.inspect(ctx)
	if err == nil {
		err = h.schema.check(s, h.node.Roster().Cluster, mark)
	}
	var r replication
	if s.Cluster != "" || err == nil {
		r, _ = h.db.replication(ctx) // a server that will not say is reported as having no standby
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	defer h.probed.Notify()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.found = r.judge(err)
	if !errors.Is(err, ErrUnavailable) {
		h.found.Host = h.db.hosts.primary()
	}
	// New connections are vetted, and learn the shapes of migrated tables.
	if errors.Is(err, ErrBehind) || errors.Is(err, ErrForeign) || h.version > 1 && s.SchemaVersion > h.version {
		h.db.pool.Reset()
	}
	h.version = max(h.version, s.SchemaVersion)
	if err != nil && h.database == nil {
		h.log.Error("cannot use the database", "error", err)
	} else if err == nil && h.database != nil {
		h.log.Info("the database is usable again")
	}
	h.database = err
	h.publish()
	return err
}

func (h *health) databaseError() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.database
}

// setFailure keeps this main from being chosen as heir for a while.
func (h *health) setFailure(err error, lasting time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure, h.until = err, time.Now().Add(lasting+probeEvery)
	h.publish()
}

func (h *health) publish() {
	trouble := ""
	if h.database != nil {
		trouble = h.database.Error()
	} else if h.failure != nil && time.Now().Before(h.until) {
		trouble = h.failure.Error()
	}
	h.node.SetTrouble(strings.Join(strings.Fields(trouble), " ")) // pgx gives a line per host
}
