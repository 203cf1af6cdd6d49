package calendar

import (
	"errors"
	"strings"
	"time"
)

// every is an interval in seconds. Its anchor is the Unix epoch, so neither a
// late run, an edit nor a failover moves its slots.
type every int64

func parseEvery(text string) (Calendar, error) {
	interval, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return nil, errors.New("@every takes hours, minutes and seconds, such as 90s, 15m or 1h30m")
	case interval < time.Second || interval%time.Second != 0:
		return nil, errors.New("@every takes a whole number of seconds, at least 1s")
	}
	return every(interval / time.Second), nil
}

func (e every) index(t time.Time) int64 { return t.Unix() / int64(e) }

func (e every) Next(t time.Time) time.Time { return time.Unix((e.index(t)+1)*int64(e), 0).UTC() }

func (e every) Count(after, through time.Time) int64 { return max(0, e.index(through)-e.index(after)) }

// once is a single slot.
type once struct{ at time.Time }

func parseAt(text string, zone *time.Location) (Calendar, error) {
	text = strings.ToUpper(text)
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout+"Z07:00", text); err == nil && t.Year() < lastYear {
			return once{t.UTC().Truncate(time.Second)}, nil
		}
		if wall, err := time.Parse(layout, text); err == nil && wall.Year() < lastYear {
			return once{reached(wall.Truncate(time.Second), zone)}, nil
		}
	}
	return nil, errors.New("@at takes a date that exists and a time, such as 2030-03-14 09:30 or 2030-03-14T09:30:00Z")
}

func (o once) Next(t time.Time) time.Time {
	if o.at.After(t) {
		return o.at
	}
	return time.Time{}
}

func (o once) Count(after, through time.Time) int64 {
	if o.at.After(after) && !o.at.After(through) {
		return 1
	}
	return 0
}
