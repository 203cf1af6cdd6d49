package scheduler_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/scheduler/plan"
)

// requireEachOnce ends a one-second schedule, and judges it by its commands' notes.
func (s story) requireEachOnce(name string, first time.Time, written func() []string) {
	s.t.Helper()
	end := time.Now()
	regenttest.Await(s.t, "the schedule has caught up", func() bool {
		last := s.show(name).LastRun
		return last != nil && last.Slot.After(end)
	})
	s.schedule("pause", name)
	regenttest.Await(s.t, "every run has ended", func() bool {
		return !slices.ContainsFunc(s.history(name), func(r scheduler.Run) bool { return r.Outcome.Open() })
	})
	got := written()
	var want []string
	for slot := first; len(want) < len(got) || !slot.After(end); slot = slot.Add(time.Second) {
		want = append(want, slot.Format(time.RFC3339))
	}
	require.Equal(s.t, want, got)
	require.Len(s.t, s.awaitRuns(name, 0, plan.Ran), len(want))
}

func (s story) everySecond(name string) (first time.Time, written func() []string) {
	command, written := s.diary()
	reply := s.schedule(append([]string{"create", name, "--every", "1s", "--overlap", "allow", "--json"}, command...)...)
	var created scheduler.Schedule
	require.NoError(s.t, json.Unmarshal([]byte(reply), &created))
	return created.NextRuns[0], written
}

func TestEverySlotRunsOnceThroughThirtyFailovers(t *testing.T) {
	s := begin(t, 3)
	first, written := s.everySecond("tick")
	r := rand.New(rand.NewPCG(5, 30))
	for i := range 30 {
		leader := s.Leader()
		// Most faults fall where it hurts: within the transaction that takes a
		// slot, or between its commit and the broker's answer.
		if i%3 != 0 {
			<-time.After(time.Until(time.Now().Add(time.Second).Truncate(time.Second).Add(time.Duration(r.IntN(45)-25) * time.Millisecond)))
		}
		if i%2 == 0 {
			leader.Kill()
		} else {
			leader.Pause()
		}
		s.AwaitNewLeader(leader)
		s.Heal()
	}
	s.requireEachOnce("tick", first, written)
}

// The database is put back to before some runs, as by a standby that lagged, or
// a leader whose clock is behind finds slots that another has run.
func TestSlotsThatComeAgainDoNotRunAgain(t *testing.T) {
	s := begin(t, 1)
	first, written := s.everySecond("tick")
	s.awaitRuns("tick", 2, plan.Ran)
	s.Mains[0].Kill()
	s.tamper(`DELETE FROM sessions`)
	s.tamper(`DELETE FROM schedule_runs`)
	s.neglect("tick", first)
	s.Heal()
	s.requireEachOnce("tick", first, written)
}

func TestAnUnknownOutcomeCountsAsRunning(t *testing.T) {
	s := begin(t, 1)
	broker := s.Brokers[0]
	command, written := s.diary()
	s.schedule(append([]string{"create", "tick", "--cron", never}, command...)...)
	broker.Pause()
	id := regenttest.Post[scheduler.Run](s.Cluster, client.Path("schedules", "tick", "runs"), nil).ID
	regenttest.Await(t, "the launch is sent", func() bool { return s.Count(`SELECT count(*) FROM sessions WHERE sent_in IS NOT NULL`) == 1 })
	require.Equal(t, http.StatusOK, s.send(s.Token, http.MethodPatch, "/tick", object{"cron": "@every 1s"}).Status)
	s.awaitRuns("tick", 1, plan.Skipped)
	s.schedule("pause", "tick")

	s.Mains[0].Kill() // between dispatch and acknowledgement
	broker.Resume()
	s.Heal()
	require.Equal(t, id, s.awaitRuns("tick", 1, plan.Ran)[0].ID)
	require.Len(t, written(), 1)
}

func TestARunThatNeverReachedItsMachineFollowsTheMissedPolicy(t *testing.T) {
	s := begin(t, 1)
	broker := s.Brokers[0]
	command, written := s.diary()
	s.schedule(append([]string{"create", "strict", "--cron", never, "--missed", "skip", "--retries", "1"}, command...)...)
	s.schedule("create", "lenient", "--cron", never, "--", "true")
	broker.Pause()
	for _, name := range []string{"strict", "lenient"} {
		regenttest.Post[scheduler.Run](s.Cluster, client.Path("schedules", name, "runs"), nil)
	}
	broker.Kill()
	s.tamper(`UPDATE sessions SET start_by = start_by - interval '1 hour'`)
	require.NoError(t, s.StartBroker(t.Context(), broker))

	s.awaitRuns("lenient", 1, plan.Ran)
	s.awaitRuns("strict", 1, plan.Missed)
	regenttest.Await(t, "their ends are dealt with", func() bool { return s.Count(`SELECT count(*) FROM schedule_runs WHERE open`) == 0 })
	require.Len(t, s.history("strict"), 1, "a missed run is not tried again")
	require.Empty(t, written())
}

func TestRewindingAfterAClockThatWasAhead(t *testing.T) {
	s := begin(t, 1)
	command, written := s.diary()
	s.schedule(append([]string{"create", "tick", "--cron", never, "--overlap", "allow"}, command...)...)
	require.Contains(t, s.Regent("schedule", "rewind", "tick").Stderr, "nothing to rewind")

	s.tamper(`UPDATE schedules SET planned_at = now() + interval '10 years'`)
	s.schedule("edit", "tick", "--every", "1s")
	ahead := s.show("tick")
	require.Greater(t, ahead.NextRuns[0].Year(), time.Now().Year()+5)
	require.Contains(t, ahead.Reason, "regent schedule rewind tick")

	var rewound scheduler.Schedule
	require.NoError(t, json.Unmarshal([]byte(s.schedule("rewind", "tick", "--json")), &rewound))
	require.Empty(t, rewound.Reason)
	s.requireEachOnce("tick", rewound.NextRuns[0], written)
}
