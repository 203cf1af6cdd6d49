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
	working chan struct{}

	mu      sync.Mutex
	waiting map[string]int
	total   int
}

func newGate() *gate {
	return &gate{working: make(chan struct{}, min(max(runtime.GOMAXPROCS(0)/2, 1), maxWorking)), waiting: map[string]int{}}
}

// pass runs work in its turn, or refuses at once. Only a stranger is refused
// because of others.
func (g *gate) pass(ctx context.Context, who string, stranger bool, work func() error) error {
	if !g.enter(who, stranger) {
		return errBusy
	}
	defer g.leave(who)
	select {
	case g.working <- struct{}{}:
		defer func() { <-g.working }()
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
