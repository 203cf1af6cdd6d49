package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func first(count int, seed uint64) (rounds []Round) {
	for round := range Rounds(seed, 3) {
		if rounds = append(rounds, round); len(rounds) == count {
			break
		}
	}
	return rounds
}

func TestASeedFixesThePlan(t *testing.T) {
	dealt := first(100, 1)
	assert.Equal(t, dealt, first(100, 1))
	assert.NotEqual(t, dealt, first(100, 2))
}

func TestTheFirstDeckHasEveryKindAndASiegeStandsAlone(t *testing.T) {
	for seed := range uint64(50) {
		var kinds []Kind
		for _, round := range first(Deck, seed) {
			for _, step := range round {
				kinds = append(kinds, step.Kind)
				assert.True(t, !step.Siege || len(round) == 1)
			}
		}
		assert.Subset(t, kinds, Kinds)
	}
}
