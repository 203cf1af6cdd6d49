package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var now = time.Date(2027, 3, 2, 1, 30, 0, 0, time.UTC)

func TestRetentionKeepsTheNewestOfEachPeriod(t *testing.T) {
	var taken []time.Time
	for i := range 2 * 24 * 90 {
		taken = append(taken, now.Add(-time.Duration(i)*30*time.Minute))
	}
	var kept []string
	for i, keep := range (Policy{KeepHourly: 2, KeepDaily: 2, KeepMonthly: 3}).Keep(taken) {
		if keep {
			kept = append(kept, taken[i].Format("01-02 15:04"))
		}
	}
	assert.Equal(t, []string{"03-02 01:30", "03-02 00:30", "03-01 23:30", "02-28 23:30", "01-31 23:30"}, kept)
	assert.Equal(t, []bool{true, false}, Policy{}.Keep(taken[:2]), "the newest always stays")
}

func TestAFailureDelaysTheNextTryButNotTheAlert(t *testing.T) {
	var never time.Time
	old := now.Add(-37 * time.Hour)
	assert.True(t, Default.Due(now, never, never))
	assert.False(t, Default.Due(now, now.Add(-23*time.Hour), never))
	assert.False(t, Default.Due(now, old, now.Add(-time.Minute)))
	assert.True(t, Default.Due(now, old, now.Add(-retryAfter)))
	assert.True(t, Default.Stale(now, old))
	assert.False(t, Default.Stale(now, now.Add(-25*time.Hour)))
	assert.False(t, Policy{}.Due(now, never, never) || Policy{}.Stale(now, old))
}
