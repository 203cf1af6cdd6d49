package scheduler_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/scheduler/plan"
)

// requireAccounted checks that records follow each other without a gap.
func requireAccounted(t *testing.T, history []scheduler.Run, from time.Time, every time.Duration) {
	t.Helper()
	for _, run := range history {
		require.Equal(t, from.UTC(), run.Slot.UTC(), "%+v", history)
		from = from.Add(time.Duration(run.Count) * every)
	}
}

func TestOverlapCancelAndPause(t *testing.T) {
	s := begin(t, 1)
	s.schedule("create", "slow", "--every", "1s", "--retries", "3", "--", "sleep", "600")
	assert.Contains(t, s.awaitRuns("slow", 1, plan.Skipped)[0].Reason, "earlier run")
	assert.Contains(t, s.Regent("schedule", "run", "slow").Stderr, "earlier run")

	s.schedule("pause", "slow")
	s.schedule("cancel", "slow")
	s.awaitRuns("slow", 1, plan.Cancelled)
	paused := s.history("slow")
	last := paused[len(paused)-1]
	regenttest.Await(t, "two slots have passed", func() bool { return time.Since(last.Slot) > time.Duration(last.Count+2)*time.Second })
	require.Equal(t, paused, s.history("slow"), "a cancelled run is not tried again, and a paused schedule does nothing")

	s.schedule("resume", "slow")
	s.awaitRuns("slow", 1, plan.Running)
	history := s.history("slow")
	assert.Contains(t, history[len(paused)].Reason, "paused")
	requireAccounted(t, history, history[0].Slot, time.Second)
}

func TestRetriesAndAlerts(t *testing.T) {
	s := begin(t, 1)
	s.schedule("create", "flaky", "--cron", never, "--retries", "1", "--backoff", "1s", "--", "sh", "-c", `exit "$REGENT_SCHEDULE_ATTEMPT"`)
	s.schedule("run", "flaky")
	s.awaitAlerts("flaky", "run.failed")
	runs := s.history("flaky")
	require.Len(t, runs, 2)
	for i, run := range runs {
		assert.EqualValues(t, i+1, *run.ExitCode)
		assert.Equal(t, runs[0].Slot, run.Slot)
		s.AwaitSession(run.ID, "exited")
	}
	assert.GreaterOrEqual(t, runs[1].StartedAt.Sub(*runs[0].EndedAt), time.Second)

	s.schedule("edit", "flaky", "--backoff", "1h", "--", filepath.Join(t.TempDir(), "absent"))
	s.schedule("run", "flaky")
	retry := s.awaitRuns("flaky", 1, plan.Waiting)[0]
	assert.Contains(t, s.awaitRuns("flaky", 1, plan.Failed)[0].Reason, "absent")
	assert.Contains(t, s.schedule("cancel", "flaky", retry.ID), "cancelled")

	s.schedule("edit", "flaky", "--time-limit", "1s", "--", "sleep", "600")
	s.schedule("run", "flaky")
	s.awaitRuns("flaky", 1, plan.Waiting) // running out of time is a failure
	s.schedule("cancel", "flaky")

	s.schedule("edit", "flaky", "--time-limit", "0", "--", "true")
	assert.Zero(t, s.show("flaky").Session.TimeLimitSeconds)
	s.schedule("run", "flaky")
	s.awaitAlerts("flaky")
}

func TestOutagesAndBadRows(t *testing.T) {
	s := begin(t, 1)
	outages := map[string]time.Duration{"hours": 3 * time.Hour, "days": 400 * 24 * time.Hour}
	for name := range outages {
		s.schedule("create", name, "--cron", never, "--overlap", "allow", "--", "true")
	}
	s.schedule("create", "turns", "--cron", never, "--missed", "all", "--", "true")
	damage := map[string]string{"cron": `'TZ=UTC'`, "timezone": `'Mars/Olympus'`, "launch": `'[1]'`, "env": `'\x00'`}
	for column := range damage {
		s.schedule("create", column, "--cron", never, "--", "true")
	}

	s.Mains[0].Kill()
	now := time.Now()
	for name, outage := range outages {
		s.tamper(`UPDATE schedules SET cron = '* * * * *' WHERE name = $1`, name)
		s.neglect(name, now.Add(-outage).Truncate(time.Minute))
	}
	s.tamper(`UPDATE schedules SET cron = '@daily' WHERE name = 'turns'`)
	s.neglect("turns", now.Add(-72*time.Hour).Truncate(24*time.Hour))
	for column, value := range damage {
		s.tamper(`UPDATE schedules SET `+column+` = `+value+`, wake_at = now() WHERE name = $1`, column)
	}
	s.Heal()

	for name, outage := range outages {
		runs := s.awaitRuns(name, 2, plan.Ran)
		assert.GreaterOrEqual(t, *runs[0].LatenessMS, plan.Grace.Milliseconds(), "the last missed slot runs")
		history := s.history(name)
		assert.Equal(t, plan.Missed, history[0].Outcome)
		assert.InDelta(t, outage.Minutes(), history[0].Count, 3)
		requireAccounted(t, history, now.Add(-outage).Truncate(time.Minute), time.Minute)
		assert.Equal(t, scheduler.Active, s.show(name).State)
	}
	turns := s.awaitRuns("turns", 4, plan.Ran)
	for i, run := range turns[1:] {
		assert.False(t, run.StartedAt.Before(*turns[i].EndedAt))
	}
	for column := range damage {
		s.awaitAlerts(column, "schedule.disabled")
		assert.Equal(t, 1, s.Regent("schedule", "resume", column).Code)
		s.schedule("edit", column, "--cron", never, "--timezone", "UTC", "--env", "A=b", "--", "true")
		s.schedule("resume", column)
		s.awaitAlerts(column)
	}
}

func TestAMachineThatIsAway(t *testing.T) {
	s := begin(t, 1)
	broker := s.Brokers[0]
	broker.Kill()
	regenttest.Await(t, "the link is gone", func() bool {
		return !regenttest.Get[api.List[machines.Machine]](s.Cluster, client.Path("machines")).Items[0].Online
	})
	command, slots := s.diary()
	s.schedule(append([]string{"create", "tick", "--every", "1s"}, command...)...)
	s.awaitState("tick", scheduler.Held)
	assert.Contains(t, s.Regent("schedule", "run", "tick").Stderr, "offline")
	require.Empty(t, s.history("tick"))

	since := time.Now().Add(-time.Hour).Truncate(time.Second)
	s.tamper(`UPDATE schedules SET cursor = $1`, since)
	require.NoError(t, s.StartBroker(t.Context(), broker))
	caughtUp := s.awaitRuns("tick", 1, plan.Ran)[0]
	history := s.history("tick")
	assert.Equal(t, caughtUp.ID, history[1].ID)
	assert.Equal(t, caughtUp.Slot.Format(time.RFC3339), slots()[0])
	requireAccounted(t, history, since, time.Second)

	s.MustRegent("machine", "drain", "m1")
	s.schedule("create", "strict", "--machine", "m1", "--every", "1s", "--missed", "skip", "--", "true")
	s.awaitState("strict", scheduler.Held)
	s.tamper(`UPDATE schedules SET cursor = $1 WHERE name = 'strict'`, since)
	s.MustRegent("machine", "undrain", "m1")
	run, missed := s.awaitRuns("strict", 1, plan.Ran)[0], s.history("strict")[0]
	assert.Equal(t, plan.Missed, missed.Outcome)
	assert.Greater(t, missed.Count, int64(3500))
	assert.Equal(t, since.Add(time.Duration(missed.Count)*time.Second).UTC(), run.Slot)
}

func TestHistoryIsBounded(t *testing.T) {
	s := begin(t, 1)
	s.schedule("create", "busy", "--cron", never, "--overlap", "allow", "--", "sleep", "600")
	oldest := s.schedule("run", "busy")
	s.tamper(`WITH s AS (UPDATE schedules SET records = 1200 RETURNING id)
		INSERT INTO schedule_runs (id, schedule_id, number, slot, attempt, count, outcome, reason, open)
		SELECT n, id, n, now(), 0, 1, 'skipped', '', false FROM s, generate_series(2, 1200) n`)
	s.schedule("run", "busy")
	history := s.history("busy")
	assert.Len(t, history, 1000+1)
	assert.Equal(t, oldest, history[0].ID, "a run that has not ended stays")
}

// The test stands in for the transaction that records a short run's start and
// end: it holds the session, and then changes the run twice.
func TestCancellingARunAsItEnds(t *testing.T) {
	s := begin(t, 1)
	s.schedule("create", "short", "--cron", never, "--", "sleep", "600")
	id := s.schedule("run", "short")
	s.AwaitSession(id, "running")
	tx, err := s.DB.Begin(t.Context())
	require.NoError(t, err)
	_, err = tx.Exec(t.Context(), `SELECT regent_admit(); SELECT FROM sessions FOR NO KEY UPDATE`)
	require.NoError(t, err)

	var cancelling errgroup.Group
	cancelling.Go(func() error {
		_, err := client.Post[scheduler.Run](t.Context(), s.Client, client.Path("schedules", "short", "runs", id, "cancel"), nil)
		return err
	})
	regenttest.Await(t, "cancel waits for the session", func() bool {
		return s.Count(`SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))`) > 0
	})
	_, err = tx.Exec(t.Context(), `SELECT FROM schedules FOR KEY SHARE NOWAIT;
		UPDATE schedule_runs SET reason = ''; UPDATE schedule_runs SET reason = ''`)
	require.NoError(t, err)
	require.NoError(t, tx.Commit(t.Context()))
	require.NoError(t, cancelling.Wait())
	s.awaitRuns("short", 1, plan.Cancelled)
}

func TestRunsByLabelsAreSpreadAndWaitForAMachine(t *testing.T) {
	t.Parallel()
	s := story{regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 2}), t}
	for _, machine := range []string{"m1", "m2"} {
		s.MustRegent("machine", "label", machine, "pool=batch")
		s.MustRegent("machine", "drain", machine)
	}
	names := []string{"one", "two", "three", "four"}
	for _, name := range names {
		s.schedule("create", name, "--label", "pool=batch", "--every", "1s", "--", "sleep", "600")
		s.awaitState(name, scheduler.Held)
		s.schedule("pause", name)
	}
	s.tamper(`UPDATE machines SET drained = false`)
	s.tamper(`UPDATE schedules SET state = 'active', wake_at = cursor`) // all in one batch
	s.schedule("create", "wake", "--label", "pool=batch", "--cron", never, "--", "true")
	for _, name := range names {
		s.awaitRuns(name, 1, plan.Running)
	}
	assert.Equal(t, 2, s.Count(`SELECT count(*) FROM sessions s JOIN machines m ON m.id = machine_id WHERE m.name = 'm1'`))
}
