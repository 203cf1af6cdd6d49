// Package calendar says when a schedule's slots are. It reads no clock, so
// every main gives the same answer.
//
// A slot is a whole second. Where a zone's clock changes, a fixed time has its
// slot at the first instant at which the clock has reached it: so one that is
// skipped runs at the end of the gap, and one that repeats runs the first time.
// A line that names every hour follows elapsed time instead, and has a slot
// whenever the clock shows a match.
package calendar

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"time"
)

const (
	maxLength = 512  // holds a line that lists every value of every field
	lastYear  = 9999 // of RFC 3339
)

// Calendar is a set of slots, all in UTC.
type Calendar interface {
	// Next returns the first slot after t, or zero if there is none.
	Next(t time.Time) time.Time
	// Count returns how many slots lie in (after, through]. Its work grows with
	// the days between them, not with the slots.
	Count(after, through time.Time) int64
}

// Parse reads five cron fields, @daily or its kin, `@every DURATION` or
// `@at TIME`. It refuses other dialects, and dates that never come.
func Parse(expression string, zone *time.Location) (Calendar, error) {
	if len(expression) > maxLength {
		return nil, fmt.Errorf("it must be at most %d characters long", maxLength)
	}
	fields := strings.Fields(strings.ToLower(expression))
	if len(fields) == 0 {
		return nil, errors.New(`it is empty; write five fields, such as "30 2 * * *", or @daily`)
	}
	switch first := fields[0]; {
	case strings.Contains(first, "tz="):
		return nil, errors.New("the zone does not belong in the expression; give it as the timezone")
	case first == "@every":
		return parseEvery(strings.Join(fields[1:], ""))
	case first == "@at":
		return parseAt(strings.Join(fields[1:], "T"), zone)
	case first == "@reboot":
		return nil, errors.New("@reboot is not a time; start a session that restarts instead")
	case first[0] == '@':
		line, known := shorthands[first]
		if !known || len(fields) > 1 {
			return nil, errors.New("the forms with @ are @yearly, @monthly, @weekly, @daily, @hourly, @every DURATION and @at TIME")
		}
		fields = strings.Fields(line)
	}
	return parseLine(fields, zone)
}

var shorthands = map[string]string{
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
	"@monthly":  "0 0 1 * *",
	"@weekly":   "0 0 * * 0",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@hourly":   "0 * * * *",
}

// Upcoming returns the first n slots after t, or as many as there are.
func Upcoming(c Calendar, t time.Time, n int) []time.Time {
	slots := make([]time.Time, 0, n)
	for len(slots) < n {
		if t = c.Next(t); t.IsZero() || t.Year() > lastYear {
			break
		}
		slots = append(slots, t)
	}
	return slots
}

// Latest returns the last n slots in (after, through], oldest first.
func Latest(c Calendar, after, through time.Time, n int) []time.Time {
	at := func(second int) time.Time { return after.Add(time.Duration(second) * time.Second) }
	from := at(sort.Search(int(through.Sub(after)/time.Second)+1, func(second int) bool {
		return c.Count(at(second), through) <= int64(n)
	}))
	return Upcoming(c, from, int(c.Count(from, through)))
}
