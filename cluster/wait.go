package cluster

import (
	"context"
	"sync"
	"time"
)

// Signal wakes everyone who waits for some state to change. Take Changed
// before reading that state, and no change is missed. The zero value is ready.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Changed returns a channel that the next Notify closes.
func (s *Signal) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Notify wakes all waiters. It never blocks.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Sleep waits for d, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool { return until(ctx, time.After(d)) }

// Rest is Sleep for a loop that runs while a main is idle. It ends Around d.
func Rest(ctx context.Context, d time.Duration) bool { return until(ctx, Around(d)) }

func until(ctx context.Context, fired <-chan time.Time) bool {
	select {
	case <-fired:
		return true
	case <-ctx.Done():
		return false
	}
}

var began = time.Now()

// Next fires at the process's next multiple of period. Loops that keep time by it
// wake together, and waking is most of what an idle main does.
func Next(period time.Duration) <-chan time.Time {
	return time.After(period - time.Since(began)%period)
}

// Around fires with the last beat within d, for which a main wakes anyway, or
// after d if there is none.
func Around(d time.Duration) <-chan time.Time {
	if early := (time.Since(began) + d) % beatEvery; early < d {
		d -= early
	}
	return time.After(d)
}
