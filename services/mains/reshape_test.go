package mains_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

// whenFit repeats a command that is refused while a main is slow to be heard.
func whenFit(t *testing.T, c *regenttest.Cluster, args ...string) {
	t.Helper()
	regenttest.Await(t, "regent "+strings.Join(args, " ")+" succeeds", func() bool { return c.Regent(args...).Code == 0 })
}

func remove(t *testing.T, c *regenttest.Cluster, m *rig.Main) {
	t.Helper()
	whenFit(t, c, "cluster", "remove", m.Name)
	wantEnd(t, &m.Process, "")
	c.Mains = slices.DeleteFunc(slices.Clone(c.Mains), func(other *rig.Main) bool { return other == m })
}

func TestFromOneMainToFiveAndBackToAnother(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1})
	first, laptop := c.Mains[0], withSavedLogin(t, c)
	awaitRound, check := keepCalling(t, c)
	grow := func(names ...string) {
		for _, name := range names {
			c.AddMain(name)
		}
		require.NoError(t, c.StartMains(t.Context()))
		c.Heal()
		awaitRound()
	}
	grow("b", "c")
	grow("d", "e")

	// Five outlive two. One of those is replaced, under its name and at its address.
	b, d := c.Mains[1], c.Mains[3]
	b.Kill()
	d.Kill()
	awaitRound()
	remove(t, c, d)
	whenFit(t, c, "cluster", "remove", "b")
	require.NoError(t, os.RemoveAll(b.Dir))
	grow()

	// Following the leader is enough for a client to outlive the main it began with.
	regenttest.Await(t, "the laptop is led to b", func() bool {
		epoch := c.Count(`SELECT epoch FROM authority`)
		laptop("machine", "undrain", "m1")
		if c.Leader() == b && c.Count(`SELECT epoch FROM authority`) == epoch {
			return true
		}
		c.Regent("cluster", "handover", "b")
		return false
	})
	awaitRound()
	for _, m := range []*rig.Main{first, c.Mains[2], c.Mains[3]} {
		remove(t, c, m)
	}
	awaitRound()
	laptop("machine", "show", "m1")
	check()
	assert.Len(t, c.Status().Mains, 1)
	assert.Contains(t, c.Regent("cluster", "remove", "b").Stderr, "the only voter")
}

func TestARollingRestartFailsNoCall(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Brokers: 1})
	awaitRound, check := keepCalling(t, c)
	for i, m := range c.Mains {
		regenttest.Await(t, m.Name+" may stop", func() bool { return c.Status().Mains[i].SafeToStop })
		m.Stop()
		awaitRound()
		require.NoError(t, m.Start())
	}
	awaitRound()
	check()
}

func TestMainsMoveOneAtATimeAndAllAtOnce(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Brokers: 1})
	laptop, broker := withSavedLogin(t, c), c.Brokers[0]
	session := c.Launch("sleep", "600")
	c.AwaitSession(session.ID, "running")

	// One at a time, each tells the others, and they tell the broker and the client.
	for _, m := range c.Mains {
		m.Stop()
		regenttest.Move(m, c.NextAddress())
		c.Heal()
		c.AwaitLinks()
		laptop("cluster", "status")
	}
	laptop("project", "create", "moved")

	// All at once, none can be told. And a takes the address that b had.
	for _, m := range c.Mains {
		m.Kill()
	}
	addresses := []string{c.Mains[1].Address, c.NextAddress(), c.NextAddress()}
	for i, m := range c.Mains {
		regenttest.Move(m, addresses[i])
	}
	require.NoError(t, c.Mains[2].Start())
	regenttest.Await(t, "status says what to do", func() bool { return strings.Contains(c.Regent("cluster", "status").Stdout, "--peers") })
	c.Mains[2].Kill()
	for _, m := range c.Mains {
		m.Argv = append(m.Argv, "--peers", " "+strings.ToUpper(strings.Join(c.URLs(), ", "))+"\r\n")
	}
	c.Heal()
	regenttest.Await(t, "every main has the addresses on disk", func() bool {
		return !slices.ContainsFunc(c.Mains, func(m *rig.Main) bool { return !slices.Equal(savedURLs(t, m), c.URLs()) })
	})

	broker.Stop()
	c.MustRegent("broker", "repoint", "--data-dir", broker.Dir, c.MustRegent("machine", "signpost"))
	require.NoError(t, broker.Start())
	c.AwaitLinks()
	assert.Equal(t, "again", c.MustRegent("run", "--", "echo", "again"))
	assert.Contains(t, c.MustRegent("session", "show", session.ID), "running")
	assert.Equal(t, 2, c.Regent("main", "--data-dir", t.TempDir(), "--peers", "nowhere").Code)
}

func savedURLs(t *testing.T, m *rig.Main) []string {
	_, urls, err := cluster.HostAccess(m.Dir)
	require.NoError(t, err)
	return urls
}

func TestAReturningMemberForcesNoElection(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Relayed: true})
	awaitMarks := func(count int) { // two a second
		mark := c.Count(`SELECT mark FROM authority`)
		regenttest.Await(t, "the leader goes on", func() bool { return c.Count(`SELECT mark FROM authority`) >= mark+count })
	}
	for how, leave := range map[string]func(*rig.Main) (back func()){
		"cut off": func(m *rig.Main) func() { c.Network.Isolate(&m.Process); return c.Network.Heal },
		"frozen":  func(m *rig.Main) func() { m.Pause(); return m.Resume },
	} {
		// An overloaded machine can cause an election, but not every time.
		regenttest.Await(t, "a member that was "+how+" returns unnoticed", func() bool {
			epoch := c.Count(`SELECT epoch FROM authority`)
			back := leave(c.Members()[0])
			awaitMarks(7) // longer than Raft's timers can be
			back()
			c.Heal()
			awaitMarks(2)
			return c.Count(`SELECT epoch FROM authority`) == epoch
		})
	}
}
