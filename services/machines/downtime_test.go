package machines

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWindowsFollowTheWallClock(t *testing.T) {
	for _, c := range []struct {
		window, at string
		covered    bool
	}{
		{"mon-fri 19:00-08:00", "2027-01-08T19:00:00-05:00", true},
		{"mon-fri 19:00-08:00", "2027-01-09T07:59:59-05:00", true}, // Friday's night
		{"mon-fri 19:00-08:00", "2027-01-09T08:00:00-05:00", false},
		{"mon-fri 19:00-08:00", "2027-01-11T07:00:00-05:00", false}, // Sunday's night
		{"  Saturday , SUN\r\n", "2027-01-10T23:59:00-05:00", true},
		{"sat,sun", "2027-01-11T00:00:00-05:00", false},
		{"fri-mon", "2027-01-10T12:00:00-05:00", true},
		{"fri-mon", "2027-01-12T12:00:00-05:00", false},
		{"sun 22:00 - 24:00", "2027-01-10T23:59:00-05:00", true},
		{"00:00-24:00", "2027-01-12T12:00:00-05:00", true},
		{"1:00-3:30", "2027-03-14T03:15:00-04:00", true}, // the clocks have gone forward
		{"1:00-2:00", "2027-11-07T01:30:00-04:00", true},
		{"1:00-2:00", "2027-11-07T01:30:00-05:00", true}, // and back
	} {
		plan := Downtime{Windows: []string{c.window}, Timezone: " america/new_york"}
		require.NoError(t, plan.normalise())
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		assert.Equal(t, c.covered, plan.Covers(at.UTC()), c)
	}
}

func TestAnUnclearPlanIsRefused(t *testing.T) {
	for _, window := range []string{"", "s", "mon-", "mon,", "mon 9-17", "mon 09:00", "09:00-09:00", "9:00-09:00", "25:00-26:00", "mon tue"} {
		assert.Error(t, (&Downtime{Windows: []string{window}, Timezone: "UTC"}).normalise(), window)
	}
	for _, zone := range []string{"", "Local", "Mars/Olympus"} {
		assert.Error(t, (&Downtime{Windows: []string{"sun"}, Timezone: zone}).normalise(), zone)
	}
}

func FuzzWindow(f *testing.F) {
	f.Add("mon-fri,sun 19:00-08:00")
	f.Fuzz(func(t *testing.T, text string) {
		if w, err := parseWindow(text); err == nil {
			assert.Contains(t, w.days, true)
			assert.True(t, w.from < w.to && w.to <= w.from+day)
		}
	})
}

func TestOnlyTimeThatALeaderSawCountsAgainstAMachine(t *testing.T) {
	began := time.Date(2027, 1, 10, 23, 0, 0, 0, time.UTC) // a Sunday
	roll := &edition{Keys: map[string]enrolled{"key": {ID: "id"}}}
	after := func(p presence, m Machine, d time.Duration) verdict {
		p.observe(roll, &Links{}, began.Add(d))
		return p["id"].judge(m, false, began.Add(d))
	}

	m, term := Machine{AlertAfterSeconds: 120}, presence{}
	assert.Zero(t, after(term, m, 0))
	assert.Zero(t, after(term, m, offlineAfter-1))
	assert.Equal(t, verdict{left: true}, after(term, m, offlineAfter))
	m.OfflineSince = &began

	term = presence{} // after an outage of ten minutes
	assert.Zero(t, after(term, m, 10*time.Minute))
	assert.Equal(t, verdict{alert: true}, after(term, m, 12*time.Minute))

	m.Downtime = Downtime{Windows: []string{"sun"}, Timezone: "UTC"}
	assert.Zero(t, after(term, m, time.Hour-time.Second))
	assert.Zero(t, after(term, m, time.Hour+time.Minute), "it has time to start up")
	assert.Equal(t, verdict{alert: true}, after(term, m, time.Hour+2*time.Minute))
}
