package calendar

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a main's host may have none
	"unicode"
)

// widestOffset is more than any zone differs from UTC.
const widestOffset = 24 * time.Hour

var zones sync.Map // name to *time.Location

// Zone returns the IANA zone of that name, or UTC for none.
func Zone(name string) (*time.Location, error) {
	name = cmp.Or(strings.TrimSpace(name), "UTC")
	for _, spelling := range []string{name, capitalise(name), strings.ToUpper(name)} {
		if zone, known := zones.Load(spelling); known {
			return zone.(*time.Location), nil
		}
		if !zoneName().MatchString(spelling) || spelling == "Local" {
			continue
		}
		if zone, err := time.LoadLocation(spelling); err == nil {
			zones.Store(spelling, zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%.64q is not an IANA time zone, such as Europe/London or UTC", name)
}

// zoneName leaves out what only some hosts have, or each has its own of:
// localtime, posixrules, right/UTC.
var zoneName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Z][\w+-]*(/[\w+-]+){0,2}$`) })

func capitalise(name string) string {
	previous := '/'
	return strings.Map(func(r rune) rune {
		defer func() { previous = r }()
		if unicode.IsLetter(previous) {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}, name)
}

// stretch returns the zone's offset at t, and a later time before which that
// does not change.
func stretch(t time.Time, zone *time.Location) (offset time.Duration, end time.Time) {
	local := t.In(zone)
	_, seconds := local.Zone()
	switch _, end = local.ZoneBounds(); {
	case end.IsZero():
		end = t.AddDate(2*searchYears, 0, 0)
	case !end.After(t): // ZoneBounds takes every year beyond its table for 365 days long
		end = end.Add(24 * time.Hour)
	}
	return time.Duration(seconds) * time.Second, end.UTC()
}

// reached returns the first instant at which the zone's clock shows wall or
// later. A wall time is a clock's reading, written as if it were UTC.
func reached(wall time.Time, zone *time.Location) time.Time {
	for from := wall.Add(-widestOffset); ; {
		offset, end := stretch(from, zone)
		if t := wall.Add(-offset); t.Before(from) {
			return from // the clock jumped over it
		} else if t.Before(end) {
			return t
		}
		from = end
	}
}
