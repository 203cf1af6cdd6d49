package signin

import (
	"context"
	"net/http"
	"runtime"
	"sync"

	"github.com/regent/regent/services/api"
)

const (
	// maxWaiting strangers are through in about two seconds.
	maxWaiting = 48
	// maxWaitingEach keeps one address from being the whole queue.
	maxWaitingEach = 4
	maxWorking     = 4
)

var errBusy = api.Errorf(http.StatusTooManyRequests, "too many sign-ins are under way; try again in a moment")

// gate bounds the attempts in progress, each of which may hash a password. It
// leaves half the processors, and most database connections, to other work.
type gate struct {
	working turns
	// strangers wait here first, so that a known caller waits behind none of them.
	strangers turns

	mu      sync.Mutex
	waiting map[string]int
	total   int
}

func newGate() *gate {
	atOnce := min(max(runtime.GOMAXPROCS(0)/2, 1), maxWorking)
	return &gate{working: make(turns, atOnce), strangers: make(turns, atOnce), waiting: map[string]int{}}
}

// pass runs work in its turn, or refuses at once. Only a stranger is refused
// because of others.
func (g *gate) pass(ctx context.Context, who string, stranger bool, work func() error) error {
	if !g.enter(who, stranger) {
		return errBusy
	}
	defer g.leave(who)
	if stranger {
		return g.strangers.take(ctx, func() error { return g.working.take(ctx, work) })
	}
	return g.working.take(ctx, work)
}

// turns admits as many at once as it has room for, in the order that they came.
type turns chan struct{}

func (t turns) take(ctx context.Context, work func() error) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return work()
	case <-ctx.Done():
		return errBusy
	}
}

func (g *gate) enter(who string, stranger bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting[who] >= maxWaitingEach || stranger && g.total >= maxWaiting {
		return false
	}
	g.waiting[who]++
	g.total++
	return true
}

func (g *gate) leave(who string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.total--
	if g.waiting[who]--; g.waiting[who] == 0 {
		delete(g.waiting, who)
	}
}
