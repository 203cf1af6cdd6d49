package soak

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// allowance is the rise that still counts as flat: a share, plus an amount.
type allowance struct{ share, amount float64 }

// judge compares the medians of the second and the last quarter of a series. The
// first is for warming up, and a median ignores a sawtooth and a burst.
func (a allowance) judge(series []float64) (early, late float64, flat bool) {
	quarter := len(series) / 4
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	early, late = median(series[quarter:2*quarter]), median(series[len(series)-quarter:])
	return early, late, late <= early*(1+a.share)+a.amount
}

func TestASlowLeakIsNotFlat(t *testing.T) {
	var steady, leaking []float64
	for i := range 360 { // an hour
		steady = append(steady, float64(min(i, 80)+i%7))
		leaking = append(leaking, steady[i]+float64(i/18)) // one every three minutes
	}
	_, _, flat := limits["go_goroutines"].judge(steady)
	assert.True(t, flat)
	_, _, flat = limits["go_goroutines"].judge(leaking)
	assert.False(t, flat)
}
