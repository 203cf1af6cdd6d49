package audit

import (
	"context"
	"math"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

const (
	// topic is how the leader asks a member for its refusals.
	topic = "refusals"
	// Each pass earns a tally one row, and it can save up to maxWaiting.
	recordEvery = time.Second
)

// Refusals counts what one main has refused, until a leader records it.
type Refusals struct {
	node *cluster.Node
	// Strangers have their own, so that their flood hides nothing that a known
	// caller tried.
	known, strangers tally
}

// report is what a member hands to the leader.
type report struct{ Known, Strangers []counted }

// NewRefusals returns an empty count, which node hands over when asked.
func NewRefusals(node *cluster.Node) *Refusals {
	r := &Refusals{node: node, strangers: tally{strangers: true}}
	node.Answer(topic, func() any { return report{r.known.take(math.MaxInt), r.strangers.take(math.MaxInt)} })
	return r
}

// Add counts a refusal. It does no I/O.
func (r *Refusals) Add(attempt authority.Attempt, stranger bool) {
	t := &r.known
	if stranger {
		t = &r.strangers
	}
	t.add(counted{storable(attempt), time.Now(), 1})
}

// Recorder writes the refusals of all mains to the log.
func (r *Refusals) Recorder() authority.Worker {
	allowance := map[*tally]int{&r.known: maxWaiting, &r.strangers: maxWaiting}
	return authority.Worker{Name: "refusals", Pass: func(ctx context.Context, term *authority.Term) error {
		if !cluster.Rest(ctx, recordEvery) { // first, which leaves the start of a term to the requests that waited for it
			return nil
		}
		for _, theirs := range cluster.AskPeers[report](ctx, r.node, topic) { // the rest are left for the next pass
			r.known.add(theirs.Known...)
			r.strangers.add(theirs.Strangers...)
		}
		for t, rows := range allowance {
			written, err := record(ctx, term, t, rows)
			if err != nil {
				return err
			}
			allowance[t] = min(rows-written+1, maxWaiting)
		}
		return nil
	}}
}

// record puts back what it could not write, for this leader or the next.
func record(ctx context.Context, term *authority.Term, t *tally, rows int) (int, error) {
	batch := t.take(rows)
	if len(batch) == 0 {
		return 0, nil
	}
	err := term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		for _, c := range batch {
			tx.AuditRefused(c.Attempt, c.First, c.Count)
		}
		return nil
	})
	if err != nil {
		t.add(batch...)
	}
	return len(batch), err
}
