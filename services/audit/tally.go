package audit

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/regent/regent/authority"
)

const (
	// maxWaiting is how many different refusals a tally tells apart.
	maxWaiting = 500
	// anonymous is the actor of a caller who showed no valid credential. No
	// person's name has brackets.
	anonymous = "(anonymous)"
	// various is the action of refusals that a flood left no room to tell apart.
	various = "(various)"
)

// counted is like refusals that will share a row.
type counted struct {
	authority.Attempt
	First time.Time
	Count int64
}

// tally is refusals that have yet to be written, oldest first.
type tally struct {
	strangers bool // who can be endlessly many, unlike known callers

	mu      sync.Mutex
	waiting []*counted
	index   map[authority.Attempt]*counted
}

func (t *tally) add(refusals ...counted) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.index == nil {
		t.index = map[authority.Attempt]*counted{}
	}
	for _, c := range refusals {
		if t.index[c.Attempt] == nil && len(t.waiting) >= maxWaiting {
			c.Entry = authority.Entry{Actor: c.Actor, Action: various}
			if t.strangers {
				c.Actor = anonymous
			}
		}
		if like := t.index[c.Attempt]; like != nil {
			like.Count += c.Count
			like.First = slices.MinFunc([]time.Time{like.First, c.First}, time.Time.Compare)
		} else {
			t.index[c.Attempt], t.waiting = &c, append(t.waiting, &c)
		}
	}
}

// take removes and returns the oldest, up to n.
func (t *tally) take(n int) (taken []counted) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.waiting[:min(n, len(t.waiting))] {
		taken = append(taken, *c)
		delete(t.index, c.Attempt)
	}
	t.waiting = slices.Delete(t.waiting, 0, len(taken))
	return taken
}

// storable bounds an attempt's text, and drops what PostgreSQL would refuse
// together with the rest of its batch.
func storable(a authority.Attempt) authority.Attempt {
	a.Actor = cmp.Or(a.Actor, anonymous)
	for _, text := range []*string{&a.Actor, &a.Address, &a.Subject} {
		*text = authority.Storable(*text, 256)
	}
	return a
}
