package bench

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/regent/regent/ops/regenttest"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// series is the outcome of repeated trials.
type series []time.Duration

func (s series) median() time.Duration { return median(s) }

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// alternate takes each trial in turn, so that they share the machine's drift, and
// returns each one's outcomes, round by round.
func alternate[T any](rounds int, trials ...func() T) [][]T {
	outcomes := make([][]T, len(trials))
	for range rounds {
		for i, trial := range trials {
			outcomes[i] = append(outcomes[i], trial())
		}
	}
	return outcomes
}

// measure runs trial n times and prints the median and the worst.
func measure(name string, n int, trial func() time.Duration) series {
	return inTurns(n, 0, way{name, trial})[0]
}

type way struct {
	name  string
	trial func() time.Duration
}

// inTurns is measure for several ways, which alternate. It rests before each trial.
func inTurns(n int, rest time.Duration, ways ...way) (took []series) {
	var trials []func() time.Duration
	for _, w := range ways {
		trials = append(trials, func() time.Duration {
			time.Sleep(rest)
			return w.trial()
		})
	}
	for i, s := range alternate(n, trials...) {
		slices.Sort(s)
		took = append(took, s)
		fmt.Printf("%-62s median %9.2f ms   worst %9.2f ms   (%d trials)\n", ways[i].name, median(s).Seconds()*1000, s[n-1].Seconds()*1000, n)
	}
	return took
}

// atMost prints ours as a share of theirs, and fails if it is above limit.
func atMost[T ~int64 | ~float64](b *testing.B, name string, ours, theirs T, limit float64) {
	ratio, verdict := float64(ours)/float64(theirs), "met"
	if ratio > limit {
		verdict = "MISSED"
		b.Fail()
	}
	fmt.Printf("%-62s ratio  %9.3f      limit %9.3f      %s\n", name, ratio, limit, verdict)
}
