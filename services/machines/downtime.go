package machines

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/regent/regent/services/scheduler/calendar"
)

// Downtime is when a machine is expected to be offline, each week.
type Downtime struct {
	// A window is days, hours or both: "sat,sun", "22:00-07:00", "mon-fri 19:00-08:00".
	// Hours that pass midnight belong to the day on which they start.
	Windows  []string `json:"windows,omitempty" validate:"max=32,dive,max=100"`
	Timezone string   `json:"timezone,omitempty"`
}

// normalise checks the plan, and gives it one spelling.
func (d *Downtime) normalise() error {
	if len(d.Windows) == 0 {
		*d = Downtime{}
		return nil
	} else if strings.TrimSpace(d.Timezone) == "" {
		return errors.New("windows need a timezone, such as Europe/London or UTC")
	}
	zone, err := calendar.Zone(d.Timezone)
	if err != nil {
		return err
	}
	d.Timezone = zone.String()
	for i, text := range d.Windows {
		text = strings.Join(strings.Fields(strings.ToLower(text)), " ")
		for _, mark := range []string{"-", ","} {
			text = strings.ReplaceAll(strings.ReplaceAll(text, " "+mark, mark), mark+" ", mark)
		}
		if _, err := parseWindow(text); err != nil {
			return fmt.Errorf(`%w in %q; write a window like "mon-fri 19:00-08:00" or "sat,sun"`, err, text)
		}
		d.Windows[i] = text
	}
	return nil
}

// Covers goes by the clock on the wall, so a window follows daylight saving.
func (d Downtime) Covers(t time.Time) bool {
	zone, err := calendar.Zone(d.Timezone)
	return err == nil && slices.ContainsFunc(d.Windows, func(text string) bool {
		w, err := parseWindow(text)
		return err == nil && w.covers(t.In(zone))
	})
}

const day = 24 * 60

type window struct {
	days     [7]bool
	from, to int // minutes after the midnight that starts one of the days
}

func (w window) covers(t time.Time) bool {
	minute := t.Hour()*60 + t.Minute()
	return w.days[t.Weekday()] && w.from <= minute && minute < w.to || w.days[(t.Weekday()+6)%7] && minute+day < w.to
}

func parseWindow(text string) (w window, err error) {
	if strings.IndexAny(text, "0123456789") == 0 {
		text = "sun-sat " + text
	}
	days, hours, timed := strings.Cut(text, " ")
	for span := range strings.SplitSeq(days, ",") {
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		from, to := weekday(first), weekday(last)
		if from < 0 || to < 0 {
			return w, fmt.Errorf("%q is not a day or a range of days", span)
		}
		for w.days[to] = true; from != to; from = (from + 1) % 7 {
			w.days[from] = true
		}
	}
	if w.to = day; !timed {
		return w, nil
	}
	first, last, _ := strings.Cut(hours, "-")
	from, fromErr := time.Parse("15:04", first)
	to, toErr := time.Parse("15:04", strings.Replace(last, "24:00", "00:00", 1))
	if fromErr != nil || toErr != nil || from.Equal(to) && last != "24:00" {
		return w, fmt.Errorf("%q is not a range of hours", hours)
	}
	if w.from, w.to = from.Hour()*60+from.Minute(), to.Hour()*60+to.Minute(); w.to <= w.from {
		w.to += day
	}
	return w, nil
}

// weekday takes a day's name, or at least its first three letters. It returns -1 for none.
func weekday(text string) time.Weekday {
	for d := range time.Weekday(7) {
		if len(text) >= 3 && strings.HasPrefix(strings.ToLower(d.String()), text) {
			return d
		}
	}
	return -1
}
