package plan

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/services/scheduler/calendar"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func state(t *testing.T, expression, missed, overlap string, open ...Run) State {
	c, err := calendar.Parse(expression, time.UTC)
	require.NoError(t, err)
	return State{Policy: Policy{Missed: missed, Overlap: overlap, BackoffSeconds: 10}, Calendar: c, Cursor: noon, Open: open}
}

// told puts a plan as "running 12:00, missed 12:01 x3".
func told(p Plan) string {
	var runs []string
	for _, run := range p.Runs {
		text := fmt.Sprint(run.Outcome, run.Slot.Format(" 15:04"))
		if run.Count > 1 {
			text += fmt.Sprint(" x", run.Count)
		}
		if run.Attempt > 1 {
			text += fmt.Sprint(" attempt ", run.Attempt)
		}
		runs = append(runs, text)
	}
	return strings.Join(runs, ", ")
}

func TestMissedAndOverlap(t *testing.T) {
	earlier := Run{Slot: noon.Add(-time.Hour), Attempt: 1, Outcome: Running}
	for name, c := range map[string]struct {
		state   State
		overdue time.Duration
		want    string
	}{
		"early":               {state(t, "@hourly", MissedOnce, OverlapSkip), -time.Nanosecond, ""},
		"late is not missed":  {state(t, "@hourly", MissedSkip, OverlapSkip), Grace - time.Nanosecond, "running 12:00"},
		"missed":              {state(t, "@hourly", MissedSkip, OverlapSkip), Grace, "missed 12:00"},
		"once":                {state(t, "@hourly", MissedOnce, OverlapSkip), 150 * time.Minute, "missed 12:00 x2, running 14:00"},
		"all, at once":        {state(t, "@hourly", MissedAll, OverlapAllow), 150 * time.Minute, "running 12:00, running 13:00, running 14:00"},
		"all, in turn":        {state(t, "@hourly", MissedAll, OverlapSkip), 150 * time.Minute, "running 12:00, waiting 13:00, waiting 14:00"},
		"overlap":             {state(t, "@hourly", MissedAll, OverlapSkip, earlier), 0, "skipped 12:00"},
		"overlap allowed":     {state(t, "@hourly", MissedOnce, OverlapAllow, earlier), 0, "running 12:00"},
		"too many at once":    {state(t, "@hourly", MissedOnce, OverlapAllow, slices.Repeat([]Run{earlier}, MaxOpen)...), 0, "skipped 12:00"},
		"three hours out":     {state(t, "* * * * *", MissedOnce, OverlapAllow), 3 * time.Hour, "missed 12:00 x179, running 14:59, running 15:00"},
		"400 days out":        {state(t, "* * * * *", MissedSkip, OverlapSkip), 400 * 24 * time.Hour, "missed 12:00 x576000, running 12:00"},
		"a single time, late": {state(t, "@at 2027-01-01 12:00", MissedOnce, OverlapSkip), time.Hour, "running 12:00"},
	} {
		p := Make(c.state, noon.Add(c.overdue))
		assert.Equal(t, c.want, told(p), name)
		assert.Equal(t, c.state.Calendar.Next(noon.Add(c.overdue)), p.Cursor, name)
		assert.Equal(t, p.Cursor, p.Wake, name)
	}
}

// counting is a calendar that notes how often it is asked.
type counting struct {
	calendar.Calendar
	calls int
}

func (c *counting) Next(t time.Time) time.Time {
	c.calls++
	return c.Calendar.Next(t)
}

func TestCatchingUpIsBounded(t *testing.T) {
	s := state(t, "@every 1s", MissedAll, OverlapAllow)
	asked := &counting{Calendar: s.Calendar}
	s.Calendar = asked
	p := Make(s, noon.AddDate(0, 0, 400))
	assert.Len(t, p.Runs, 1+MaxCatchUp+60)
	assert.EqualValues(t, 400*86400+1-MaxCatchUp-60, p.Runs[0].Count)
	assert.Less(t, asked.calls, 200)
}

func TestRetriesBackOffAndGiveUp(t *testing.T) {
	s := state(t, "@at 2027-01-01 12:00", MissedOnce, OverlapSkip)
	s.Retries = 2
	now, ids := noon, map[string]bool{}
	var p Plan
	for _, backoff := range []time.Duration{10 * time.Second, 20 * time.Second, 0} {
		p = Make(s, now)
		run := p.Runs[0]
		require.Equal(t, Running, run.Outcome)
		ids[run.IDIn("s")] = true
		run.Outcome, run.ExitCode = Ran, new(int32(1))
		s.Cursor, s.Open = p.Cursor, []Run{run}

		if p = Make(s, now); backoff > 0 {
			require.Nil(t, p.Verdict)
			require.Equal(t, now.Add(backoff), p.Wake)
			now, s.Open = p.Wake, p.Runs[1:]
			require.Empty(t, Make(s, now.Add(-time.Millisecond)).Runs)
		}
	}
	assert.Equal(t, "ran 12:00 attempt 3", told(p))
	assert.False(t, p.Verdict.Succeeded())
	assert.Zero(t, p.Wake)
	assert.Len(t, ids, 3)
}

func TestNoMachineConsumesNothing(t *testing.T) {
	s := state(t, "@hourly", MissedOnce, OverlapSkip)
	s.Unavailable = true
	assert.Equal(t, Plan{Cursor: noon, Held: true}, Make(s, noon.Add(time.Hour)))
}

func TestForgo(t *testing.T) {
	s := state(t, "@hourly", MissedOnce, OverlapSkip, Run{Slot: noon.Add(-2 * time.Hour), Outcome: Running}, Run{Slot: noon.Add(-time.Hour), Outcome: Waiting})
	p := Forgo(s, noon.Add(2*time.Hour), "paused")
	assert.Equal(t, "cancelled 11:00, skipped 12:00 x3", told(p))
	assert.Equal(t, noon.Add(3*time.Hour), p.Cursor)
}

// The clock jumps both ways, the machine comes and goes, and runs end at random.
func TestEverySlotHasOneRecord(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 1))
	for range 80 {
		s := state(t, []string{"@every 10s", "* * * * *", "*/5 12,13 * * *"}[r.IntN(3)],
			[]string{MissedOnce, MissedSkip, MissedAll}[r.IntN(3)], []string{OverlapSkip, OverlapAllow}[r.IntN(2)])
		s.Retries = r.IntN(3)
		now, records, started := noon, map[string]Run{}, map[string]bool{}
		for range 40 {
			now = now.Add(time.Duration(r.NormFloat64()*float64(time.Second<<r.IntN(11))) + 30*time.Second)
			s.Unavailable = r.IntN(5) == 0
			p := Make(s, now)
			require.False(t, p.Cursor.Before(s.Cursor))
			for _, run := range p.Runs {
				id := run.IDIn("s")
				if records[id] = run; run.Outcome == Running {
					require.False(t, started[id] || s.Unavailable || run.DueAt.After(now))
					started[id] = true
				}
			}
			s.Cursor, s.Open = p.Cursor, nil
			running := 0
			for _, run := range slices.SortedFunc(maps.Values(records), InOrder) {
				if !run.Outcome.Open() {
					continue
				}
				if run.Outcome == Running {
					if running++; r.IntN(2) == 0 {
						run.Outcome, run.ExitCode = Ran, new(r.Int32N(2))
					}
				}
				s.Open = append(s.Open, run)
			}
			require.True(t, running <= 1 || s.Overlap == OverlapAllow)
		}
		next := noon
		for _, run := range slices.SortedFunc(maps.Values(records), InOrder) {
			if run.Attempt <= 1 {
				require.Equal(t, next, run.Slot)
				next = calendar.Upcoming(s.Calendar, next, int(run.Count))[run.Count-1]
			}
		}
		require.Equal(t, s.Cursor, next)
	}
}

// The cursor was worked out under other zone data than this main has.
func TestASlotThatMovedIsAccountedFor(t *testing.T) {
	earlier := Make(state(t, "0 11 * * *", MissedOnce, OverlapSkip), noon)
	assert.Equal(t, "missed 12:00", told(earlier))
	assert.Equal(t, noon.Add(23*time.Hour), earlier.Wake)
	assert.Equal(t, "missed 12:00, running 13:00", told(Make(state(t, "0 13 * * *", MissedOnce, OverlapSkip), noon.Add(time.Hour))))
}
