package authority

import (
	"context"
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

	mu       sync.Mutex
	database error // from the last probe
	failure  error // of a term that failed although the probe passes
	until    time.Time
}

func (h *health) keepProbing(ctx context.Context) {
	for ctx.Err() == nil {
		if h.probe(ctx) == nil {
			h.node.SetDatabaseDelay(h.db.delay(ctx))
			sleep(ctx, probeEvery)
		} else {
			h.node.SetDatabaseDelay(0)
			sleep(ctx, probeWhileDown)
		}
	}
}

func (h *health) probe(ctx context.Context) error {
	mark := h.node.Mark() // read first: the database is never behind an earlier mark
	s, err := h.db.inspect(ctx)
	if err == nil {
		err = h.schema.check(s, h.node.Roster().Cluster, mark)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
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
