package doctor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/ops/monitor"
)

// A test cannot set a real main's clock, or fill its disk.
func TestWrongClocksAndFullDisks(t *testing.T) {
	v := &visit{Report: &Report{}, mains: []reading{
		{Vitals: monitor.Vitals{Main: "a", DiskFree: 5e9, DatabaseAheadMS: new(900.0)}, ahead: time.Second},
		{Vitals: monitor.Vitals{Main: "b", DiskFree: 5e8, DatabaseAheadMS: new(60_000.0)}, ahead: -time.Minute},
	}}
	v.run(t.Context(), "clocks", v.clocks)
	v.run(t.Context(), "disks", v.disks)
	var details []string
	for _, f := range v.Findings {
		details = append(details, f.Detail)
	}
	assert.Equal(t, []string{"main b's clock is 1m0s from this host's", "main b's clock is 1m0s from the database's", "main b has only 500 MB of disk left"}, details)
}
