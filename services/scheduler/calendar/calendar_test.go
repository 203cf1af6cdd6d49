package calendar

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const minutes = "2006-01-02T15:04"

func at(t testing.TB, text string) time.Time {
	parsed, err := time.Parse(minutes, text)
	require.NoError(t, err)
	return parsed
}

func mustParse(t testing.TB, expression, zoneName string) Calendar {
	zone, err := Zone(zoneName)
	require.NoError(t, err)
	c, err := Parse(expression, zone)
	require.NoError(t, err, expression)
	return c
}

func TestSlots(t *testing.T) {
	for _, c := range []struct{ name, expression, zone, after, want string }{
		{"a skipped time runs at the end of the gap", "30 2 * * *", "America/New_York", "2027-03-13T12:00", "2027-03-14T07:00 2027-03-15T06:30"},
		{"a repeated time runs the first time", "30 1 * * *", "America/New_York", "2027-11-06T12:00", "2027-11-07T05:30 2027-11-08T06:30"},
		{"also when asked during the repeat", "30 1 * * *", "America/New_York", "2027-11-07T06:10", "2027-11-08T06:30"},
		{"times in one gap share a run", "*/20 2,3 * * *", "America/New_York", "2027-03-14T00:00", "2027-03-14T07:00 2027-03-14T07:20"},
		{"every hour goes through a repeat", "30 * * * *", "America/New_York", "2027-11-07T05:00", "2027-11-07T05:30 2027-11-07T06:30 2027-11-07T07:30"},
		{"every hour goes through a gap", "30 0-23 * * *", "America/New_York", "2027-03-14T06:00", "2027-03-14T06:30 2027-03-14T07:30"},
		{"a skipped midnight", "@daily", "America/Havana", "2027-03-13T12:00", "2027-03-14T05:00 2027-03-15T04:00"},
		{"a skipped day", "0 9 30 12 *", "Pacific/Apia", "2011-12-01T00:00", "2011-12-30T10:00"},
		{"the last day of a distant leap year", "0 * * * *", "America/New_York", "2040-12-30T23:30", "2040-12-31T00:00 2040-12-31T01:00"},
		{"day or weekday", "0 0 13 * Fri", "", "2027-01-07T00:00", "2027-01-08T00:00 2027-01-13T00:00 2027-01-15T00:00"},
		{"7 is Sunday", "0 0 * JAN 7", "utc", "2027-01-01T00:00", "2027-01-03T00:00"},
		{"a range through Sunday", "0 0 * * sat-mon", "", "2027-01-01T00:00", "2027-01-02T00:00 2027-01-03T00:00 2027-01-04T00:00 2027-01-09T00:00"},
		{"longer names", "0 0 * April,Sept Tuesday,thurs-Friday", "", "2027-01-01T00:00", "2027-04-01T00:00 2027-04-02T00:00 2027-04-06T00:00"},
		{"a week that ends on Sunday", "0 0 * * fri-sun", "", "2027-01-01T00:00", "2027-01-02T00:00 2027-01-03T00:00 2027-01-08T00:00"},
		{"and as numbers", "0 0 * * 5-7", "", "2027-01-01T00:00", "2027-01-02T00:00 2027-01-03T00:00 2027-01-08T00:00"},
		{"a week that starts with 7", "0 0 * * 7-1", "", "2027-01-01T00:00", "2027-01-03T00:00 2027-01-04T00:00 2027-01-10T00:00"},
		{"both Sundays", "0 0 * * 0-7", "", "2027-01-02T00:00", "2027-01-03T00:00 2027-01-04T00:00 2027-01-05T00:00"},
		{"hours through midnight", "00 22-03/2 * * *", "", "2027-01-01T12:00", "2027-01-01T22:00 2027-01-02T00:00 2027-01-02T02:00 2027-01-02T22:00"},
		{"a step of one restricts nothing", "0 0 */1 * mon", "", "2027-01-01T00:00", "2027-01-04T00:00 2027-01-11T00:00"},
		{"the last day", "0 0 L * *", "", "2028-02-01T00:00", "2028-02-29T00:00 2028-03-31T00:00"},
		{"the last Friday", "0 0 * * 5L", "", "2027-01-01T00:00", "2027-01-29T00:00"},
		{"the rarest date", "0 0 * 2 mon#5", "", "2072-03-01T00:00", "2112-02-29T00:00"},
		{"a step over the whole field", "*/60 */24 * * *", "", "2027-01-01T00:00", "2027-01-02T00:00"},
		{"as it was typed", " 0\t9  * * MON\r\n", " europe/london ", "2027-06-01T00:00", "2027-06-07T08:00"},
		{"an interval keeps its anchor", "@EVERY 1h 30m", "Asia/Tokyo", "2027-01-01T00:10", "2027-01-01T01:30 2027-01-01T03:00"},
		{"once, in the zone", "@at 2027-03-14 02:30", "America/New_York", "2027-01-01T00:00", "2027-03-14T07:00"},
		{"once, with an offset", "@at 2027-03-14T02:30:00+01:00", "America/New_York", "2027-01-01T00:00", "2027-03-14T01:30"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			for _, slot := range Upcoming(mustParse(t, c.expression, c.zone), at(t, c.after), len(strings.Fields(c.want))) {
				got = append(got, slot.Format(minutes))
			}
			assert.Equal(t, c.want, strings.Join(got, " "))
		})
	}
}

func TestOnceHasOneSlot(t *testing.T) {
	assert.Len(t, Upcoming(mustParse(t, "@at 2027-03-14 02:30", ""), at(t, "2027-01-01T00:00"), 5), 1)
}

var refusals = map[string]string{
	"":                        "empty",
	"TZ=UTC":                  "timezone",
	"CRON_TZ=UTC 0 0 * * *":   "timezone",
	"* * * *":                 "has 4",
	"0 0 12 * * ?":            "seconds",
	"0 12 ? * 2":              "Quartz",
	"0 0 15W * *":             "Quartz",
	"H/15 * * * *":            "Jenkins",
	"0~30 * * * *":            "random",
	"60 * * * *":              "minute",
	", * * * *":               "minute",
	"*-5 * * * *":             "minute",
	"*/90 * * * *":            "@every",
	"*/0 * * * *":             "step of 0",
	"0 0 * * monkey":          "weekday",
	"0 0 * * L":               "weekday",
	"0 0 * * fri#6":           "weekday",
	"0 0 * * fri-tue/2":       "list the days",
	"0 0 30 2 *":              "never comes",
	"0 0 31 apr,jun *":        "never comes",
	"@reboot":                 "not a time",
	"@manual":                 "@hourly",
	"@daily 5":                "@hourly",
	"@every 500ms":            "at least 1s",
	"@every 1.5s":             "whole number",
	"@every 1d":               "hours",
	"@at 2027-02-30 10:00":    "exists",
	strings.Repeat("1,", 300): "at most",
}

func TestRefusals(t *testing.T) {
	for expression, reason := range refusals {
		_, err := Parse(expression, time.UTC)
		assert.ErrorContains(t, err, reason, expression)
	}
	for _, name := range []string{"Local", "local", "localtime", "right/UTC", "../etc/passwd", "Mars/Olympus", "+01:00", "Europe"} {
		_, err := Zone(name)
		assert.ErrorContains(t, err, "IANA", name)
	}
}

func FuzzParse(f *testing.F) {
	for expression := range refusals {
		f.Add(expression)
	}
	f.Add("*/5 1-3,22 L-2,4 jan-nov/2 fri#2,1-5/2")
	zone, err := Zone("Australia/Lord_Howe")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, expression string) {
		c, err := Parse(expression, zone)
		if err != nil {
			return
		}
		after := at(t, "2027-04-03T14:00")
		for _, slot := range Upcoming(c, after, 3) {
			require.EqualValues(t, 1, c.Count(after, slot))
			after = slot
		}
	})
}
