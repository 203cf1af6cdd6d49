package calendar

import (
	"math/bits"
	"slices"
	"time"

	cron "github.com/netresearch/go-cron"
)

const allHours = 1<<24 - 1

// line is five cron fields in a zone. The library only ever sees wall times,
// which have no clock changes.
type line struct {
	wall *cron.SpecSchedule
	zone *time.Location
}

func (l line) Next(t time.Time) time.Time {
	t = t.UTC()
	if l.wall.Hour&allHours == allHours {
		return l.nextShown(t)
	}
	offset, _ := stretch(t, l.zone)
	for wall := l.wall.Next(t.Add(offset)); ; wall = l.wall.Next(wall) {
		if slot := reached(wall, l.zone); slot.After(t) { // else the clock is showing it again
			return slot
		}
	}
}

// nextShown returns the first instant after t at which the clock shows a match.
func (l line) nextShown(t time.Time) time.Time {
	for from := t; ; t = from.Add(-time.Second) {
		offset, end := stretch(from, l.zone)
		slot := l.wall.Next(t.Add(offset)).Add(-offset)
		if slot.Before(end) {
			return slot
		}
		from = end
		// Past the reach of a repeat, the stretches before the match hold none.
		if near := slot.Add(-2 * widestOffset); end.Sub(t) > 2*widestOffset && near.After(end) {
			from = near
		}
	}
}

// Count steps to a slot, and then takes the rest of its day at once.
func (l line) Count(after, through time.Time) (n int64) {
	for slot := l.Next(after); !slot.After(through); slot = l.Next(slot) {
		n++
		offset, end := stretch(slot, l.zone)
		wall := slot.Add(offset)
		if !l.wall.Next(wall.Add(-time.Second)).Equal(wall) {
			continue // moved here by a gap, perhaps from another day
		}
		midnight := wall.Truncate(24 * time.Hour).Add(24*time.Hour - offset)
		slot = slices.MinFunc([]time.Time{through.UTC(), midnight.Add(-time.Second), end.Add(-time.Second)}, time.Time.Compare)
		n += l.sinceMidnight(slot.Add(offset)) - l.sinceMidnight(wall)
	}
	return n
}

// sinceMidnight counts the matches of a matching day, up to and with wall.
func (l line) sinceMidnight(wall time.Time) int64 {
	below := func(set uint64, n int) int64 { return int64(bits.OnesCount64(set & (1<<n - 1))) }
	n := below(l.wall.Hour, wall.Hour()) * below(l.wall.Minute, 60)
	if l.wall.Hour&(1<<wall.Hour()) != 0 {
		n += below(l.wall.Minute, wall.Minute()+1)
	}
	return n
}
