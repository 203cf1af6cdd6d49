package timeline_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/timeline"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func TestEachChangeOfLeaderHasItsCauseAndOutage(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Brokers: 1})
	recorded := func() (change timeline.Change) {
		regenttest.Await(t, "the term is recorded", func() bool {
			if changes := regenttest.Get[api.List[timeline.Change]](c, client.Path("cluster", "history")).Items; len(changes) > 0 {
				change = changes[0]
			}
			return change.Epoch == c.Status().Epoch
		})
		return change
	}
	regenttest.Await(t, "every link is timed", func() bool {
		for _, m := range c.Status().Mains {
			if len(m.Mains) != 2 || m.Database == nil {
				return false
			}
		}
		return regenttest.Get[machines.Machine](c, client.Path("machines", "m1")).Delay != nil
	})

	for cause, harm := range map[cluster.Cause]func(*rig.Main){
		cluster.CauseHandover: func(*rig.Main) {
			regenttest.Await(t, "it hands over", func() bool { return c.Regent("cluster", "handover").Code == 0 })
		},
		cluster.CauseDied:    func(m *rig.Main) { m.Kill() },
		cluster.CauseStopped: func(m *rig.Main) { m.Stop() },
		cluster.CauseSilent:  func(m *rig.Main) { m.Pause(); c.AwaitNewLeader(m) },
	} {
		var before, after timeline.Change
		var began time.Time
		for range 3 { // a busy host can add an election of its own
			c.Heal()
			began, before = time.Now(), recorded()
			harm(c.Leader())
			regenttest.Await(t, "another term begins", func() bool { after = recorded(); return after.Epoch > before.Epoch })
			if after.Cause == cause && after.Previous == before.Leader {
				break
			}
		}
		require.Equal(t, cause, after.Cause)
		assert.Equal(t, before.Leader, after.Previous)
		assert.Less(t, *after.OutageMS, cluster.Milliseconds(time.Since(began)+time.Second), cause)
		if cause == cluster.CauseSilent {
			assert.Greater(t, *after.OutageMS, 150.0)
		}
	}
	assert.Contains(t, c.MustRegent("cluster", "history"), "went silent")

	t.Log("a quorum at risk is one alert, through a handover, until the main is back")
	c.Heal()
	awaitAlerts := func(count int) {
		regenttest.Await(t, "the alert follows its cause", func() bool { return c.Count(`SELECT count(*) FROM inbox WHERE cleared_at IS NULL`) == count })
	}
	awaitAlerts(0)
	c.Members()[0].Kill()
	awaitAlerts(1)
	raised := c.Count(`SELECT max(serial) FROM inbox`)
	assert.Regexp(t, "quorum.risk .* of 3 mains .* cannot lose another", c.MustRegent("inbox"))
	regenttest.Await(t, "it hands over", func() bool { return c.Regent("cluster", "handover").Code == 0 })
	recorded()
	assert.Equal(t, raised, c.Count(`SELECT max(serial) FROM inbox WHERE cleared_at IS NULL`))
	c.Heal()
	awaitAlerts(0)
}

func TestALostDatabaseIsAnOutage(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	regenttest.Await(t, "the term is recorded", func() bool { return strings.Contains(c.MustRegent("cluster", "history"), "founded") })
	_, err := c.DB.Exec(t.Context(), `ALTER TABLE authority RENAME TO gone`)
	require.NoError(t, err)
	regenttest.Await(t, "no main leads", func() bool { return c.Send(c.Mains[0], regenttest.Request{Path: "/readyz"}).Status != 200 })
	regenttest.Await(t, "it knows why", func() bool {
		return strings.Contains(c.Send(c.Mains[0], regenttest.Request{Path: client.Path("cluster"), Token: c.Token}).Body, "does not exist")
	})
	_, err = c.DB.Exec(t.Context(), `ALTER TABLE gone RENAME TO authority`)
	require.NoError(t, err)
	regenttest.Await(t, "the outage is recorded", func() bool {
		return c.Count(`SELECT count(*) FROM leader_changes WHERE cause = 'database' AND outage_ms > 1000`) > 0
	})
}
