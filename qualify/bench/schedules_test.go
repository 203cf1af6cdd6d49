package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/sessions"
)

const creators = 16

// periodic is a system that dispatches work at set times.
type periodic interface {
	// create makes a schedule for one time, or with none for every second.
	create(name string, at time.Time) error
	// watch returns how long after its slot each dispatch could be seen.
	watch(first time.Time, slots, each int) series
}

type schedules struct {
	*regenttest.Cluster
	b *testing.B
}

func startSchedules(b *testing.B) periodic {
	c := regenttest.Start(b, regenttest.Options{Mains: 3, Brokers: 1})
	c.AwaitLinks()
	return schedules{c, b}
}

func (s schedules) create(name string, at time.Time) error {
	in := scheduler.New{Name: api.Name(name), Cron: "@every 1s", Session: sessions.New{Command: []string{"true"}}, Settings: scheduler.Settings{Overlap: "allow"}}
	if !at.IsZero() {
		in.Cron = "@at " + at.Format(time.RFC3339)
	}
	_, err := client.Post[scheduler.Schedule](s.b.Context(), s.Client, client.Path("schedules"), in)
	return err
}

// watch has PostgreSQL tell of each run, which it does once the run is committed.
func (s schedules) watch(first time.Time, slots, each int) (late series) {
	s.fill(`CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			PERFORM pg_notify('runs', extract(epoch FROM slot)::bigint || ' ' || count(*)) FROM added WHERE attempt = 1 GROUP BY slot;
			RETURN NULL;
		END $$;
		CREATE TRIGGER tell AFTER INSERT ON schedule_runs REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION tell();
		LISTEN runs`)
	ctx, cancel := context.WithTimeout(s.b.Context(), 5*time.Minute)
	defer cancel()
	for len(late) < slots*each {
		told, err := s.DB.WaitForNotification(ctx)
		now := time.Now()
		require.NoError(s.b, err)
		var slot, count int64
		_, err = fmt.Sscan(told.Payload, &slot, &count)
		require.NoError(s.b, err)
		require.GreaterOrEqual(s.b, now.Unix(), slot, "a run came before its slot")
		if slot >= first.Unix() {
			late = append(late, slices.Repeat(series{now.Sub(time.Unix(slot, 0))}, int(count))...)
		}
	}
	return late
}

func (s series) report(name string) (p99 time.Duration) {
	slices.Sort(s)
	p99 = s[(len(s)*99+99)/100-1]
	fmt.Printf("%-62s median %9.2f ms   p99   %9.2f ms   (%d runs)\n", name, s.median().Seconds()*1000, p99.Seconds()*1000, len(s))
	return p99
}

func secondsAhead(n time.Duration) time.Time {
	return time.Now().Truncate(time.Second).Add(n * time.Second)
}

// BenchmarkScheduleLateness is the time from a slot until its dispatch is
// durable and can be seen. Only Regent also runs the commands.
func BenchmarkScheduleLateness(b *testing.B) {
	for _, load := range []struct {
		name string
		run  func(*testing.B, periodic) series
	}{
		{"one schedule", func(b *testing.B, p periodic) series {
			require.NoError(b, p.create("tick", time.Time{}))
			return p.watch(secondsAhead(3), 200, 1) // enough for a 99th percentile that is not the worst
		}},
		{"1,000 at once", func(b *testing.B, p periodic) series {
			slot := secondsAhead(8)
			var creating errgroup.Group
			creating.SetLimit(creators)
			for i := range 1000 {
				creating.Go(func() error { return p.create(fmt.Sprint("job-", i), slot) })
			}
			require.NoError(b, creating.Wait())
			require.Greater(b, time.Until(slot), time.Second, "creating them took too long")
			return p.watch(slot, 1, 1000)
		}},
	} {
		p99 := func(system string, start func(*testing.B) periodic) (p99 time.Duration) {
			b.Run(load.name+"/"+system, func(b *testing.B) { p99 = load.run(b, start(b)).report(system + ", slot to dispatch, " + load.name) })
			return p99
		}
		if ours, theirs := p99("Regent", startSchedules), p99("Nomad", func(b *testing.B) periodic { return startNomad(b) }); ours > 0 && theirs > 0 { // unless filtered out
			atMost(b, "p99 lateness, "+load.name+": Regent / Nomad", ours, theirs, 0.5)
		}
	}
}

// BenchmarkScheduleScale compares a cluster that has 100,000 schedules with
// itself before it had any.
func BenchmarkScheduleScale(b *testing.B) {
	const total, burst = 100_000, 10_000
	subject, c := startRegent(b, false)
	s := schedules{c, b}
	observe := func(name string) time.Duration {
		subject.settled()
		fmt.Printf("%-62s %.1f%% of a core\n", "idle leader, "+name, 100*s.leaderLoad(5*time.Second))
		return measure("SIGKILL to first write, "+name, trials, func() time.Duration { return subject.failover(sigkill) }).median()
	}
	without := observe("no schedules")

	require.NoError(b, s.create("model", secondsAhead(86400)))
	s.fill(fmt.Sprintf(`INSERT INTO schedules SELECT (jsonb_populate_record(s, jsonb_build_object('id', n, 'name', n))).*
		FROM schedules s, generate_series(2, %d) n`, total))
	const rowsRead = `SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'schedules'`
	before := c.Count(rowsRead)
	with := observe("100,000 schedules")
	atMost(b, "failover: 100,000 schedules / none", with, without, 2)
	atMost(b, "schedules' rows read, idle and in all those failovers / all rows", int64(c.Count(rowsRead)-before), total, 0.01)

	subject.settled()
	epoch, slot := c.Status().Epoch, secondsAhead(4)
	s.fill(fmt.Sprintf(`UPDATE schedules SET cron = '@at %[1]s', cursor = '%[1]s', wake_at = '%[1]s'
		WHERE id IN (SELECT id FROM schedules LIMIT %[2]d)`, slot.Format(time.RFC3339), burst))
	require.NoError(b, s.create("wake", secondsAhead(86400))) // so that the leader looks
	s.watch(slot, 1, burst).report("slot to dispatch, 10,000 at once")
	time.Sleep(5 * time.Second) // while the broker launches them
	require.Equal(b, epoch, c.Status().Epoch, "there was an election")
	fmt.Printf("%-62s none\n", "elections, 10,000 at once")
}

// fill goes straight to the database, past the API.
func (s schedules) fill(sql string) {
	_, err := s.DB.Exec(s.b.Context(), `BEGIN; SELECT regent_admit(); `+sql+`; COMMIT`)
	require.NoError(s.b, err)
}

func (s schedules) leaderLoad(over time.Duration) float64 {
	leader, err := process.NewProcess(int32(s.Leader().PID()))
	require.NoError(s.b, err)
	percent, err := leader.Percent(over)
	require.NoError(s.b, err)
	return percent / 100
}
