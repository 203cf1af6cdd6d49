package loss

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/backup/record"
)

const (
	// witnessName names the file in a main's folder, and the question to its peers.
	witnessName   = "revocations"
	witnessFormat = 1
	// witnessEvery is how late a revocation can be, and be lost with the database.
	witnessEvery = 250 * time.Millisecond
	// overlap outlasts a transaction, which commits later than its rows say.
	overlap = 15 * time.Second
	// remembered keeps the file near a megabyte.
	remembered = 10_000
)

// testimony is what a main has seen revoked. It does not change.
type testimony struct {
	Format      int                 `json:"format"`
	Until       time.Time           `json:"until"`       // by the database's clock
	Revocations []record.Revocation `json:"revocations"` // oldest first
}

// with returns all that either has seen, and whether that is more than t has.
func (t testimony) with(other testimony) (_ testimony, grown bool) {
	if other.Until.After(t.Until) {
		t.Until = other.Until
	}
	if len(other.Revocations) == 0 {
		return t, false
	}
	byID := map[string]record.Revocation{}
	for _, r := range slices.Concat(t.Revocations, other.Revocations) {
		byID[r.ID] = r
	}
	if len(byID) == len(t.Revocations) {
		return t, false
	}
	all := slices.SortedFunc(maps.Values(byID), func(a, b record.Revocation) int { return a.At.Compare(b.At) })
	t.Revocations = all[max(0, len(all)-remembered):]
	return t, true
}

// Witness keeps the latest revocations in this main's data folder.
type Witness struct {
	node *cluster.Node
	db   *authority.DB
	log  *slog.Logger
	seen atomic.Pointer[testimony]
}

// NewWitness returns a witness that knows what it did when its main stopped.
func NewWitness(node *cluster.Node, db *authority.DB, log *slog.Logger) (*Witness, error) {
	saved, err := cluster.Recall[testimony](node, witnessName)
	saved.Format = witnessFormat
	w := &Witness{node: node, db: db, log: log}
	w.seen.Store(&saved)
	node.Answer(witnessName, func() any { return w.seen.Load() })
	return w, err
}

// Run follows the database until ctx ends. Every main does, since the leader may
// die with the database's primary.
func (w *Witness) Run(ctx context.Context) {
	var since time.Time
	for {
		read, err := authority.One[testimony](ctx, w.db, `SELECT now() AS until, (SELECT json_agg(r)
			FROM (SELECT id, at, kind, key FROM revocations WHERE at > $1 ORDER BY at DESC LIMIT $2) r) AS revocations`, since, remembered)
		if err == nil { // else the main's health reports it
			since = read.Until.Add(-overlap)
			w.keep(read)
		}
		select {
		case <-cluster.Next(witnessEvery):
		case <-ctx.Done():
			return
		}
	}
}

func (w *Witness) keep(read testimony) {
	seen, grown := w.seen.Load().with(read)
	if w.seen.Store(&seen); !grown {
		return
	}
	if err := w.node.Remember(witnessName, seen); err != nil {
		w.log.Error("cannot save what was revoked", "error", err)
	}
}

// gather returns what any main that answers has seen.
func (w *Witness) gather(ctx context.Context) testimony {
	answers := cluster.AskPeers[testimony](ctx, w.node, witnessName)
	all := *w.seen.Load()
	for _, answer := range answers {
		all, _ = all.with(answer)
	}
	return all
}
