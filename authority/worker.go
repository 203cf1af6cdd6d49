package authority

import (
	"context"
	"log/slog"
	"time"

	"github.com/regent/regent/cluster"
)

const (
	// retryPass is the longest wait after a pass that failed.
	retryPass = time.Second
	// firstPass lets the requests that waited out a failover go first.
	firstPass = 100 * time.Millisecond
	// stagger parts the workers' first passes. All at once they would take every
	// warm connection, and requests would wait while a dozen new ones are opened.
	stagger = 10 * time.Millisecond
)

// Worker is a job that only the leader does. Each term starts it afresh, so a
// pass must find its work in the database and be safe to repeat.
type Worker struct {
	Name   string
	Every  time.Duration // at most, from the end of one pass to the start of the next
	Wake   Bell          // optional: starts a pass early
	Urgent bool          // someone waits for its first pass, which starts with the term
	// Pass does the work, and returns promptly once ctx ends with the term.
	Pass func(ctx context.Context, term *Term) error
}

func (w Worker) run(term *Term, place int, log *slog.Logger) {
	ctx := term.Context()
	if !w.Urgent {
		cluster.Sleep(ctx, firstPass+time.Duration(place)*stagger)
	}
	for ctx.Err() == nil {
		wait := w.Every
		if err := w.Pass(ctx, term); err != nil && ctx.Err() == nil {
			log.Warn("a worker's pass failed", "worker", w.Name, "error", err)
			wait = min(wait, retryPass)
		}
		select {
		case <-cluster.Around(wait):
		case <-w.Wake:
		case <-ctx.Done():
		}
	}
}

// Bell wakes one loop. It remembers a ring that comes while the loop is at work.
type Bell chan struct{}

// NewBell returns one that has not been rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
