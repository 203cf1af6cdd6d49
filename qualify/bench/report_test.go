package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/regent/regent/ops/regenttest"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// series is the sorted outcome of repeated trials.
type series []time.Duration

func (s series) median() time.Duration { return s[len(s)/2] }

// measure runs trial n times and prints the median and the worst.
func measure(name string, n int, trial func() time.Duration) series {
	return inTurns(n, 0, way{name, trial})[0]
}

type way struct {
	name  string
	trial func() time.Duration
}

// inTurns is measure for several ways, which so share the machine's drift. It rests
// before each trial.
func inTurns(n int, rest time.Duration, ways ...way) []series {
	took := make([]series, len(ways))
	for range n {
		for i, w := range ways {
			time.Sleep(rest)
			took[i] = append(took[i], w.trial())
		}
	}
	for i, s := range took {
		slices.Sort(s)
		fmt.Printf("%-62s median %9.2f ms   worst %9.2f ms   (%d trials)\n", ways[i].name, s.median().Seconds()*1000, s[n-1].Seconds()*1000, n)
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
