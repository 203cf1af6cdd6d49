package machines_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/machines"
)

func TestPresenceAndAlerts(t *testing.T) {
	c := start(t, regenttest.Options{Mains: 1, Brokers: 1})
	m1, main := c.Brokers[0], c.Mains[0]
	back := func() {
		require.NoError(t, m1.Start())
		c.awaitRow("its return is recorded", `machines WHERE name = 'm1' AND offline_since IS NULL AND NOT away`)
	}
	c.awaitRow("its arrival is recorded", `machines WHERE vitals IS NOT NULL`)
	vitals := c.machine("m1").Vitals
	assert.NotEmpty(t, vitals.Version)
	assert.NotNil(t, c.machine("m1").ClockAhead)
	assert.EqualValues(t, runtime.NumCPU(), vitals.CPUs)
	assert.Greater(t, vitals.MemoryTotal, vitals.MemoryUsed)
	assert.Greater(t, vitals.DiskTotal, vitals.DiskUsed)
	assert.Regexp(t, `m1 +online .* \d+% of \d+ +\d+% of [\d.]+ GiB`, c.MustRegent("machine", "list"))
	c.MustRegent("machine", "downtime", "m1", "--alert-after", "1s")

	t.Log("the time that no main ran is not the machine's")
	main.Kill()
	m1.Kill()
	outageEnded := time.Now()
	c.Heal()
	item := c.awaitItem()
	assert.Contains(t, item.Message, "Machine m1 has been offline since")
	assert.True(t, c.machine("m1").OfflineSince.After(outageEnded))
	assert.Equal(t, vitals.Version, c.machine("m1").Vitals.Version)

	t.Log("an alert is raised once, and clears with its cause")
	assert.Contains(t, c.Regent("inbox", "allow", item.ID).Stderr, "must be acknowledge")
	c.MustRegent("inbox", "ack", item.ID)
	assert.Contains(t, c.Regent("inbox", "ack", item.ID).Stderr, "already")
	assert.Equal(t, "Nothing needs you.", c.MustRegent("inbox"))
	back()
	assert.Equal(t, 1, c.Count(`SELECT count(*) FROM inbox WHERE cleared_at IS NOT NULL`))

	for _, plan := range [][]string{{"--until-seen"}, {"--window", "Mon - Sun", "--timezone", "asia/tokyo"}} {
		t.Log("planned downtime is silent:", plan)
		c.MustRegent(append([]string{"machine", "downtime", "m1"}, plan...)...)
		m1.Kill()
		c.awaitRow("its departure, and so any alert, is recorded", `machines WHERE offline_since IS NOT NULL`)
		assert.Empty(t, c.inbox())
		if len(plan) == 1 {
			back()
		}
	}
	assert.Contains(t, c.MustRegent("machine", "show", "m1"), "except mon-sun (Asia/Tokyo)")
	c.MustRegent("machine", "downtime", "m1", "--clear")
	c.awaitItem()
	c.MustRegent("machine", "revoke", "m1")
	assert.Empty(t, c.inbox())
}

func TestAHalfOpenLinkTimesOutAtBothEnds(t *testing.T) {
	c := start(t, regenttest.Options{Mains: 1, Brokers: 1, Relayed: true})
	c.Network.Isolate(&c.Brokers[0].Process)
	c.await("m1", "is dropped by the main", func(m machines.Machine) bool { return !m.Online })
	regenttest.Await(t, "the broker drops the link", func() bool { return logged(t, c.Brokers[0], "no link") })
	c.Network.Heal()
	c.AwaitSession(c.Launch("true").ID, "exited")
}

func TestALateCloseLeavesTheNewLinkAlone(t *testing.T) {
	c := start(t, regenttest.Options{Mains: 1})
	s, main := c.Simulate("laptop"), c.Mains[0]
	old, err := s.Dial(t.Context(), main)
	require.NoError(t, err)
	c.await("laptop", "is online", func(m machines.Machine) bool { return m.Online })
	fresh, err := s.Dial(t.Context(), main)
	require.NoError(t, err)
	defer fresh.Close()
	require.Error(t, old.Serve(t.Context(), func(link.Authority) (context.Context, error) { return t.Context(), nil }), "the main ends the old link")

	report, err := link.Report.Open(t.Context(), fresh, link.Reading{Vitals: link.Vitals{Version: "0"}})
	require.NoError(t, err)
	c.awaitRow("the new link counts", `machines WHERE vitals IS NOT NULL AND offline_since IS NULL`)

	t.Log("and its reports cost no write")
	written := func() string { return postgrestest.Value[string](t, c.DB, `SELECT xmin::text FROM machines`) }
	before := written()
	require.NoError(t, report.Send(link.Vitals{Version: "1", Time: time.Now().Add(-time.Hour)}))
	c.await("laptop", "shows its new vitals", func(m machines.Machine) bool { return m.Online && m.Vitals.Version == "1" })
	assert.Equal(t, before, written())
	assert.Regexp(t, `warning +machines +machine laptop's clock is 1h\w+ from the mains'\n +Fix: Run NTP`, c.Regent("doctor").Stdout)
}
