// Package policy decides when a backup is due, when the last is too old, and
// which may go. It does no I/O and reads no clock.
package policy

import (
	"slices"
	"time"
)

// retryAfter is the longest wait after a failure.
const retryAfter = 10 * time.Minute

// Policy is one target's timetable and retention.
type Policy struct {
	EverySeconds int `json:"every_seconds"` // 0 for only on request
	KeepHourly   int `json:"keep_hourly"`
	KeepDaily    int `json:"keep_daily"`
	KeepMonthly  int `json:"keep_monthly"`
}

// Default is a new target's policy.
var Default = Policy{EverySeconds: 24 * 60 * 60, KeepHourly: 24, KeepDaily: 14, KeepMonthly: 12}

// Every is the time between two scheduled backups.
func (p Policy) Every() time.Duration { return time.Duration(p.EverySeconds) * time.Second }

// Due reports whether to begin a backup. A zero time stands for never.
func (p Policy) Due(now, lastGood, lastFailure time.Time) bool {
	return p.EverySeconds > 0 && now.Sub(lastGood) >= p.Every() && now.Sub(lastFailure) >= min(p.Every(), retryAfter)
}

// Stale reports whether a target that has had no good backup since the given
// time needs a person. It allows half a period for a slow or repeated capture.
func (p Policy) Stale(now, since time.Time) bool {
	return p.EverySeconds > 0 && now.Sub(since) > p.Every()+max(p.Every()/2, time.Minute)
}

// Keep reports which of the backups taken at these times, newest first, stay:
// the newest of all, and the newest in each of the last so many hours, days and
// months (UTC) that have one. So an outage ages nothing out.
func (p Policy) Keep(taken []time.Time) []bool {
	keep := make([]bool, len(taken))
	for layout, count := range map[string]int{"2006-01-02 15": p.KeepHourly, "2006-01-02": p.KeepDaily, "2006-01": p.KeepMonthly} {
		var periods []string
		for i, at := range taken {
			if period := at.UTC().Format(layout); len(periods) < max(count, 1) && !slices.Contains(periods, period) {
				periods, keep[i] = append(periods, period), true
			}
		}
	}
	return keep
}
