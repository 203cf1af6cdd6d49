package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStateOnlyMovesForward(t *testing.T) {
	founded := Roster{Cluster: "x"}.with(Main{ID: "1"})
	var s state
	apply := func(c command) (err error) {
		s, err = s.apply(c)
		return err
	}

	require.NoError(t, apply(command{Begin: &founded}))
	require.NoError(t, apply(command{Roster: new(founded.with(Main{ID: "2"}))}))
	require.NoError(t, apply(command{Begin: &founded}))
	assert.Equal(t, Epoch(2), s.Epoch)
	assert.Len(t, s.Roster.Mains, 2, "a later leader's own roster replaces nothing")
	assert.Error(t, apply(command{Roster: new(founded.with(Main{ID: "3"}))}), "a change built on an old roster")

	require.NoError(t, apply(command{Mark: &Mark{"db", 7}}))
	require.NoError(t, apply(command{Mark: &Mark{"db", 3}}))
	assert.Error(t, apply(command{Mark: &Mark{"another", 9}}))
	assert.Equal(t, Mark{"db", 7}, s.Mark)
}

func TestARemovedMainKeepsItsNameAndLosesItsKey(t *testing.T) {
	roster := Roster{}.with(Main{ID: "1"}).with(Main{ID: "2"})
	b, _ := roster.Find("b")
	assert.ErrorContains(t, roster.CanAdmit(Main{ID: "3", Name: "b"}), "regent cluster remove b")

	roster = roster.without(b)
	assert.ErrorContains(t, roster.CanAdmit(b), "was removed")
	assert.NoError(t, roster.CanAdmit(Main{ID: "3", Name: "b"}), "the name is free for one who asks for it")
	assert.Equal(t, "c", roster.with(Main{ID: "3"}).Mains[1].Name)
}
