package bench

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
)

// BenchmarkDatabasePromotion times from the first commit that a promoted standby
// takes to the first write that Regent acknowledges to its own client. The
// promotion comes up to two seconds after the fault.
func BenchmarkDatabasePromotion(b *testing.B) {
	port := regenttest.Ports(b)
	primary := postgrestest.StartPrimary(b, port)
	standby := primary.Standby(port + 1)
	c := regenttest.Start(b, regenttest.Options{Mains: 3, DatabaseURL: postgrestest.URLOf(primary, standby)})
	load := c.StartLoad(1)

	for _, fault := range []struct {
		name string
		harm func(*postgrestest.Host)
	}{
		{"crashes", (*postgrestest.Host).Crash},
		{"goes silent", (*postgrestest.Host).Freeze},
		{"still answers", func(*postgrestest.Host) { standby.Follow(nil) }},
	} {
		resumed := measure("Resuming after a promotion; the old primary "+fault.name, 5, func() time.Duration {
			standby.Set("synchronous_standby_names", "")
			primary.Set("synchronous_standby_names", "*")
			c.Heal()
			load.AwaitWrites()
			fault.harm(primary)
			time.Sleep(100*time.Millisecond + rand.N(1900*time.Millisecond))
			standby.Promote()
			took := load.Resumed(postgrestest.AwaitCommit(b, postgrestest.URLOf(standby)))
			primary.Crash()
			primary, standby = standby, standby.Standby(primary.Port)
			return took
		})
		atMost(b, "The worst of those, to one second", resumed[len(resumed)-1], time.Second, 1)
	}
	require.Equal(b, load.Stop(), postgrestest.Ask[int](primary, `SELECT count(*) FROM projects`))
}
