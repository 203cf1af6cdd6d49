// Package convoy lets calls that arrive together share one trip to the database.
//
// A call that finds no trip under way leaves at once, so a lone caller never
// waits. Those that arrive meanwhile leave together when it is back. A trip
// always begins after its last call did, so it is as fresh as their own would be.
package convoy

import (
	"errors"
	"sync"
	"time"
)

const (
	// maxWait is all that a slow or stuck trip can add to the one behind it.
	maxWait = 5 * time.Millisecond
	// maxCalls bounds a trip, and what is repeated if it fails.
	maxCalls = 128
)

var errAbandoned = errors.New("a shared call to the database was abandoned")

// Convoy gathers calls of one kind. The zero value is ready.
type Convoy[Call, Result any] struct {
	mu       sync.Mutex
	boarding *trip[Call, Result]
	latest   chan struct{} // the back of the trip that was begun last
}

type trip[Call, Result any] struct {
	calls  []Call
	back   chan struct{}
	result Result
	err    error
}

// Ride returns what drive made of call and its companions. Only the drive of a
// trip's first call is used, so it must not end with that one caller's context.
func (c *Convoy[Call, Result]) Ride(call Call, drive func([]Call) (Result, error)) (Result, error) {
	t, ahead, first := c.board(call)
	if !first {
		<-t.back
		return t.result, t.err
	}
	defer close(t.back)
	if ahead != nil {
		select {
		case <-ahead:
		case <-time.After(maxWait):
		}
	}
	c.mu.Lock()
	if c.boarding == t {
		c.boarding = nil
	}
	c.mu.Unlock()
	t.err = errAbandoned // what the others are told if drive panics
	t.result, t.err = drive(t.calls)
	return t.result, t.err
}

func (c *Convoy[Call, Result]) board(call Call) (t *trip[Call, Result], ahead chan struct{}, first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first = c.boarding == nil || len(c.boarding.calls) == maxCalls; first {
		c.boarding = &trip[Call, Result]{back: make(chan struct{})}
		ahead, c.latest = c.latest, c.boarding.back
	}
	c.boarding.calls = append(c.boarding.calls, call)
	return c.boarding, ahead, first
}
