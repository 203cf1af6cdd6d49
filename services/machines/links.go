package machines

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// Link is this main's connection to one machine's broker.
type Link struct {
	Conn    *link.Conn
	Machine api.Caller
	ctx     context.Context // ends with the link
	cut     context.CancelFunc
	vitals  atomic.Pointer[link.Vitals]
	delay   atomic.Pointer[float64]
	ahead   atomic.Pointer[float64]
}

// Links holds the newest link of each machine. The zero value is ready.
type Links struct {
	changed cluster.Signal

	mu        sync.Mutex
	byMachine map[string]*Link
	watchers  map[*func(*Link)]bool
}

// Get returns a machine's link, or nil.
func (ls *Links) Get(machineID string) *Link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.byMachine[machineID]
}

// Changed returns a channel that closes when a machine may have become
// available: it linked, or on the leader, it was undrained or labelled.
func (ls *Links) Changed() <-chan struct{} { return ls.changed.Changed() }

// Await returns a machine's link, or nil if there is none by the end of ctx.
func (ls *Links) Await(ctx context.Context, machineID string) *Link {
	for {
		changed := ls.changed.Changed()
		if l := ls.Get(machineID); l != nil {
			return l
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// Each runs fn concurrently for every link, present and future, until ctx ends,
// and then waits for them all. fn's context also ends with its link.
func (ls *Links) Each(ctx context.Context, fn func(context.Context, *Link)) {
	var running sync.WaitGroup
	defer running.Wait()
	start := func(l *Link) {
		running.Go(func() {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(l.ctx, cancel)()
			fn(ctx, l)
		})
	}
	ls.mu.Lock()
	if ls.watchers == nil {
		ls.watchers = map[*func(*Link)]bool{}
	}
	ls.watchers[&start] = true
	for _, l := range ls.byMachine {
		start(l)
	}
	ls.mu.Unlock()

	<-ctx.Done()
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.watchers, &start)
}

func (ls *Links) add(l *Link) {
	defer ls.changed.Notify()
	ls.mu.Lock()
	if ls.byMachine == nil {
		ls.byMachine = map[string]*Link{}
	}
	old := ls.byMachine[l.Machine.ID]
	ls.byMachine[l.Machine.ID] = l
	for start := range ls.watchers {
		(*start)(l)
	}
	ls.mu.Unlock()
	if old != nil {
		old.cut() // half open, or its broker would not have called again
	}
}

// drop leaves alone a newer link of the same machine.
func (ls *Links) drop(l *Link) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byMachine[l.Machine.ID] == l {
		delete(ls.byMachine, l.Machine.ID)
	}
}
