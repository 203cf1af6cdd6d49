package calendar

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Between them: changes at midnight, of half an hour, of two hours and of a
// whole day, negative summer time, and offsets that are not whole hours.
var oracleZones = strings.Fields(`UTC America/New_York America/Los_Angeles America/St_Johns America/Havana America/Santiago
	America/Sao_Paulo America/Asuncion America/Nuuk America/Scoresbysund America/Caracas Atlantic/Azores Europe/London Europe/Dublin
	Europe/Berlin Europe/Moscow Europe/Chisinau Africa/Cairo Africa/Casablanca Asia/Beirut Asia/Gaza Asia/Tehran Asia/Kathmandu
	Asia/Pyongyang Australia/Sydney Australia/Lord_Howe Pacific/Chatham Pacific/Apia Pacific/Fakaofo Antarctica/Troll Antarctica/Casey`)

// rule is a random field: its text, and its meaning worked out apart from any parser.
type rule struct {
	text    string
	matches func(wall time.Time) bool
}

func randomRule(r *rand.Rand, low, high, near int, value func(time.Time) int, names string) rule {
	spell := func(n int) string {
		if words := strings.Fields(names); len(words) > n-low && r.IntN(2) == 0 {
			return words[n-low]
		}
		return fmt.Sprint(n)
	}
	from, step := min(max(low, near-r.IntN(3)), high), 2+r.IntN(3)
	to := from + r.IntN(high-from+1)
	switch r.IntN(7) {
	case 0:
		return rule{spell(from), func(w time.Time) bool { return value(w) == from }}
	case 1:
		return rule{spell(from) + "," + spell(to), func(w time.Time) bool { return value(w) == from || value(w) == to }}
	case 2:
		return rule{spell(from) + "-" + spell(to), func(w time.Time) bool { return value(w) >= from && value(w) <= to }}
	case 3:
		return rule{fmt.Sprint("*/", step), func(w time.Time) bool { return (value(w)-low)%step == 0 }}
	}
	return rule{"*", func(time.Time) bool { return true }}
}

// randomLine favours the hours and days around near, where the clock changes.
func randomLine(r *rand.Rand, near time.Time) (text string, matches func(time.Time) bool, everyHour bool) {
	minute := randomRule(r, 0, 59, r.IntN(60), time.Time.Minute, "")
	hour := randomRule(r, 0, 23, near.Hour()+r.IntN(2), time.Time.Hour, "")
	day := randomRule(r, 1, 31, near.Day(), time.Time.Day, "")
	month := randomRule(r, 1, 12, int(near.Month()), func(w time.Time) int { return int(w.Month()) }, "jan FEB Mar apr may jun jul aug sep oct nov dec")
	weekday := randomRule(r, 0, 6, int(near.Weekday()), func(w time.Time) int { return int(w.Weekday()) }, "sun MON Tue wed thu fri sat")
	switch nth := (near.Day()-1)/7 + 1; r.IntN(10) {
	case 0:
		day = rule{"L", func(w time.Time) bool { return w.AddDate(0, 0, 1).Day() == 1 }}
	case 1:
		weekday = rule{fmt.Sprint("7#", nth), func(w time.Time) bool { return w.Weekday() == time.Sunday && (w.Day()+6)/7 == nth }}
	case 2:
		weekday = rule{"sunL", func(w time.Time) bool { return w.Weekday() == time.Sunday && w.AddDate(0, 0, 7).Month() != w.Month() }}
	}
	everyHour = true
	for h := range 24 {
		everyHour = everyHour && hour.matches(time.Unix(int64(h)*3600, 0).UTC())
	}
	return strings.Join([]string{minute.text, hour.text, day.text, month.text, weekday.text}, " "), func(w time.Time) bool {
		if !minute.matches(w) || !hour.matches(w) || !month.matches(w) {
			return false
		}
		if day.text == "*" || weekday.text == "*" {
			return day.matches(w) && weekday.matches(w)
		}
		return day.matches(w) || weekday.matches(w)
	}, everyHour
}

func reading(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.Add(time.Duration(offset) * time.Second)
}

// watchClock finds slots by looking at the clock once a minute.
func watchClock(zone *time.Location, after, through time.Time, matches func(time.Time) bool, everyHour bool) []time.Time {
	slots := []time.Time{}
	start := after.Truncate(time.Minute).Add(-4 * time.Hour) // in case it starts within a repeat
	for t, highest := start, reading(start, zone); !t.After(through); t = t.Add(time.Minute) {
		wall, due := reading(t, zone), false
		for highest.Before(wall) {
			highest = highest.Add(time.Minute)
			due = due || matches(highest)
		}
		if everyHour {
			due = matches(wall)
		}
		if due && t.After(after) {
			slots = append(slots, t)
		}
	}
	return slots
}

// changes returns the hours in which the zone's offset changes, and some others.
func changes(zone *time.Location) (found []time.Time) {
	found = append(found, time.Date(2040, 12, 31, 0, 0, 0, 0, time.UTC))
	differs := func(t time.Time, d time.Duration) bool { return reading(t.Add(d), zone).Sub(reading(t, zone)) != d }
	for _, year := range []int{2011, 2016, 2027, 2044} {
		for t := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC); t.Year() == year; t = t.Add(24 * time.Hour) {
			for differs(t, 24*time.Hour) {
				if differs(t, time.Hour) {
					found = append(found, t)
				}
				t = t.Add(time.Hour)
			}
		}
	}
	return found
}

func TestAgreesWithWatchingTheClock(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 2027))
	compared := 0
	for _, name := range oracleZones {
		zone, err := Zone(name)
		require.NoError(t, err)
		for _, change := range changes(zone) {
			for range 3 {
				text, matches, everyHour := randomLine(r, reading(change, zone).Add(time.Hour))
				c, err := Parse(text, zone)
				if err != nil {
					require.ErrorContains(t, err, "never comes", text)
					continue
				}
				after := change.Add(2*time.Hour - time.Duration(r.Int64N(int64(time.Hour)<<r.IntN(6))))
				through := change.Add(2*time.Hour + time.Duration(r.Int64N(int64(30*time.Hour))))
				want := watchClock(zone, after, through, matches, everyHour)
				about := fmt.Sprintf("%q in %s over (%s, %s]", text, name, after, through)

				got := Upcoming(c, after, len(want)+1)
				require.Equal(t, want, got[:len(want)], about)
				require.True(t, got[len(want)].After(through), about)
				require.EqualValues(t, len(want), c.Count(after, through), about)
				require.Equal(t, want[max(0, len(want)-3):], Latest(c, after, through, 3), about)
				compared += len(want)
			}
		}
	}
	require.Greater(t, compared, 50_000)
}
