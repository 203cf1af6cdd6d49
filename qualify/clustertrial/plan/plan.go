// Package plan deals a trial's faults from a seed. The same seed gives the same
// rounds; which main leads when a fault falls is up to the cluster.
package plan

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

// Kind is a way to harm the cluster.
type Kind string

// The faults. Those up to DatabaseCut fall on one main.
const (
	Kill           Kind = "kill"
	Stop           Kind = "stop"
	Freeze         Kind = "freeze"
	Partition      Kind = "partition" // from mains, broker and database
	Split          Kind = "split"     // from the other mains alone
	Deaf           Kind = "one-way-in"
	Mute           Kind = "one-way-out"
	Delay          Kind = "delay"
	DiskStall      Kind = "disk-stall"
	DiskFull       Kind = "disk-full"
	DatabaseDelay  Kind = "database-delay"
	DatabaseSilent Kind = "database-one-way" // it hears the main, and its replies are held
	DatabaseCut    Kind = "database-cut"

	DatabaseCutOff  Kind = "database-cut-off" // from all mains
	DatabaseRestart Kind = "database-restart"
	DatabaseCrash   Kind = "database-crash"
	BrokerKill      Kind = "broker-kill"
	BrokerFreeze    Kind = "broker-freeze"
	BrokerMute      Kind = "broker-one-way"
)

var (
	onOneMain = []Kind{Kill, Stop, Freeze, Partition, Split, Deaf, Mute, Delay, DiskStall, DiskFull, DatabaseDelay, DatabaseSilent, DatabaseCut}
	// Kinds lists them all.
	Kinds = append(slices.Clip(onOneMain), DatabaseCutOff, DatabaseRestart, DatabaseCrash, BrokerKill, BrokerFreeze, BrokerMute)
)

// Step is one fault of a round.
type Step struct {
	Kind        Kind
	After, Last time.Duration // from the round's start; and then for how long
	// Main counts on from whichever leads when the fault falls, so 0 is the leader.
	Main int
	// Siege keeps the fault up, after its time, until the cluster takes a change in spite of it.
	Siege bool
}

// Round is faults that overlap. The cluster may recover between two rounds.
type Round []Step

const (
	// Deck is a number of rounds that has every kind.
	Deck     = 2 + randomRounds
	stagger  = 800 * time.Millisecond
	shortest = 100 * time.Millisecond
	longest  = 1500 * time.Millisecond
	// stallBonus takes most stalls past the two seconds that a leader sits out.
	stallBonus   = 1500 * time.Millisecond
	randomRounds = 4
	// siege outlasts a leader that has yet to learn that it is none.
	siege = 2500 * time.Millisecond
	// Every few decks, one fault can outlast the timeouts of the database and of links.
	longEvery, long = 4, 27 * time.Second
)

// deposal opens the two windows that chance seldom does. A leader whose launches
// have gone unanswered loses its peers, while its writes are on their slow way.
var deposal = Round{
	{Kind: BrokerMute, Last: 2500 * time.Millisecond},
	{Kind: Split, After: 1200 * time.Millisecond, Last: 1300 * time.Millisecond},
	{Kind: DatabaseDelay, After: 1200 * time.Millisecond, Last: 1300 * time.Millisecond},
}

// Rounds deals deck after deck, for a cluster of so many mains.
func Rounds(seed uint64, mains int) iter.Seq[Round] {
	return func(yield func(Round) bool) {
		random := rand.New(rand.NewPCG(seed, 0))
		for deck := 1; ; deck++ {
			for _, round := range deal(random, mains, deck%longEvery == 0) {
				if !yield(round) {
					return
				}
			}
		}
	}
}

func deal(random *rand.Rand, mains int, withLong bool) []Round {
	within := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	kinds := append(slices.Clone(Kinds), Kill)
	random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	rounds := make([]Round, randomRounds)
	for i, kind := range kinds {
		step := Step{Kind: kind, After: within(stagger), Last: shortest + within(longest-shortest)}
		if random.IntN(4) == 0 {
			step.Main = 1 + random.IntN(mains-1)
		}
		if kind == DiskStall {
			step.Last += stallBonus
		}
		rounds[i%randomRounds] = append(rounds[i%randomRounds], step)
	}
	if withLong {
		rounds[0][0].Last = long/4 + within(long*3/4)
	}
	return append([]Round{deposal, {{Kind: onOneMain[random.IntN(len(onOneMain))], Last: siege, Siege: true}}}, rounds...)
}
