package authority

import (
	"context"
	"time"

	"github.com/regent/regent/cluster"
)

// A leader whose way to the database is merely slow still raises its mark, while
// requests queue behind each other's locks until all time out.
const (
	// slowDelay is a round trip above that between continents.
	slowDelay = 250 * time.Millisecond
	// slowProbes in a row, slow or failed, tell a bad link from a bad moment.
	slowProbes = 3
	// nearDelay is so much less that a database slow for all moves no leadership.
	nearDelay = slowDelay / 4
)

// delay times one round trip to the database. It is zero if that fails.
func (db *DB) delay(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	began := time.Now()
	if db.control.Ping(ctx) != nil {
		return 0
	}
	return time.Since(began)
}

// yieldToNearer hands leadership, if this main has it, to one near the database.
func (h *health) yieldToNearer(ctx context.Context) {
	if !h.node.Elected() {
		return
	}
	for _, m := range h.node.Status().Mains {
		if heir, err := h.node.Heir(m.ID); err == nil && m.Database != nil && *m.Database < cluster.Milliseconds(nearDelay) {
			h.log.Warn("another main has a much faster way to the database", "main", m.Name)
			if err := h.node.HandOver(ctx, heir); err != nil {
				h.log.Warn("cannot give way", "error", err)
			}
			return
		}
	}
}
