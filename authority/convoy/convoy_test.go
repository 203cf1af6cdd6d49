package convoy

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// road holds each trip until it is told to let one through.
type road struct {
	Convoy[int, []int]
	riding sync.WaitGroup
	trips  chan []int
	open   chan struct{}
}

func (r *road) ride(t *testing.T, calls ...int) {
	for _, call := range calls {
		r.riding.Go(func() {
			companions, err := r.Ride(call, func(calls []int) ([]int, error) {
				r.trips <- calls
				<-r.open
				return calls, nil
			})
			assert.NoError(t, err)
			assert.Contains(t, companions, call)
		})
		synctest.Wait()
	}
}

func onRoad(t *testing.T, story func(*testing.T, *road)) {
	synctest.Test(t, func(t *testing.T) {
		r := &road{trips: make(chan []int, 8), open: make(chan struct{})}
		story(t, r)
		close(r.open)
		r.riding.Wait()
	})
}

func TestLateCallsShareTheNextTripAndNeverTheOneUnderWay(t *testing.T) {
	onRoad(t, func(t *testing.T, r *road) {
		began := time.Now()
		r.ride(t, 1, 2, 3)
		require.Equal(t, []int{1}, <-r.trips)
		require.Empty(t, r.trips)
		r.open <- struct{}{}
		require.Equal(t, []int{2, 3}, <-r.trips)
		require.Zero(t, time.Since(began))
	})
}

func TestAStuckTripHoldsUpTheNextOnlyBriefly(t *testing.T) {
	onRoad(t, func(t *testing.T, r *road) {
		began := time.Now()
		r.ride(t, 1, 2)
		<-r.trips
		require.Equal(t, []int{2}, <-r.trips)
		require.Equal(t, maxWait, time.Since(began))
	})
}

func TestATripIsBounded(t *testing.T) {
	onRoad(t, func(t *testing.T, r *road) {
		r.ride(t, make([]int, 1+maxCalls+1)...)
		var sizes []int
		for range 3 {
			sizes = append(sizes, len(<-r.trips))
		}
		require.ElementsMatch(t, []int{1, maxCalls, 1}, sizes)
	})
}
