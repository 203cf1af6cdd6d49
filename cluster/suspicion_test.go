package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSuspect(t *testing.T) {
	now := time.Now()
	ago := func(ms time.Duration) time.Time { return now.Add(-ms * time.Millisecond) }
	long := ago(60_000)
	for name, c := range map[string]struct {
		leader     view
		led, awake time.Time
		want       bool
	}{
		"a leader heard just now":              {view{heard: ago(50)}, long, long, false},
		"a silent leader":                      {view{heard: ago(210)}, long, long, true},
		"a closed pulse, at once":              {view{heard: ago(1), closed: now}, long, long, true},
		"a pulse that closed before it led":    {view{heard: ago(1), closed: ago(100)}, ago(50), long, false},
		"a new leader not heard from yet":      {view{heard: long}, ago(50), long, false},
		"silence during this main's own stall": {view{heard: ago(900)}, long, ago(20), false},
		"silence usual on this link":           {view{heard: ago(400), gaps: gaps{peak: 300 * time.Millisecond, at: now}}, long, long, false},
		"silence that was usual long ago":      {view{heard: ago(400), gaps: gaps{peak: 300 * time.Millisecond, at: ago(600_000)}}, long, long, true},
		"a leader whose store is stuck":        {view{heard: now, connected: true, beat: beat{Stalled: true}}, long, long, true},
	} {
		assert.Equal(t, c.want, suspect(c.leader, c.led, c.awake, long, now), name)
	}
	assert.False(t, suspect(view{heard: ago(300)}, long, long, ago(100), now), "a pulse held up while Raft is heard")
	assert.True(t, suspect(view{heard: ago(210)}, long, long, ago(160), now), "Raft heard between the last beat and the fault")
}

func TestTheSilenceLimitWidensWithJitterButNotWithOutages(t *testing.T) {
	now := time.Now()
	steady := gaps{}.observe(beatEvery, now)
	assert.Equal(t, minSilence, steady.limit(now))
	assert.Equal(t, 360*time.Millisecond, steady.observe(180*time.Millisecond, now).observe(beatEvery, now).limit(now))
	assert.Equal(t, maxSilence, steady.observe(900*time.Millisecond, now).limit(now))
	assert.Equal(t, minSilence, steady.observe(time.Minute, now).limit(now))

	jittery := steady.observe(180*time.Millisecond, now)
	assert.Equal(t, jittery.limit(now), jittery.observe(400*time.Millisecond, now).retract(now).limit(now), "a gap that ended in an election")
	assert.Equal(t, jittery, jittery.retract(now.Add(2*time.Second)), "an election long after")
}

func TestAnEasyPaceIsNotTakenForJitter(t *testing.T) {
	now := time.Now()
	limitAfter := func(easy bool) time.Duration {
		v := view{connected: true, easy: easy, heard: now.Add(-easyEvery)}
		v.sign(now.Add(-time.Minute), now)
		return v.gaps.limit(now)
	}
	assert.Equal(t, minSilence, limitAfter(true))
	assert.Equal(t, 2*easyEvery, limitAfter(false))
}

func TestSuccessor(t *testing.T) {
	now := time.Now()
	voter := func(id string, b beat) view { return view{Main: Main{ID: id}, beat: b, connected: true, heard: now} }
	suspects := func(id string, logTerm, logIndex uint64) view {
		return voter(id, beat{RaftTerm: 5, Suspects: true, LogTerm: logTerm, LogIndex: logIndex})
	}
	gone, content := view{}, voter("x", beat{RaftTerm: 5})
	troubled, unheard := suspects("c", 5, 9), suspects("c", 5, 9)
	troubled.beat.Trouble, unheard.heard = "no database", now.Add(-time.Minute)

	for name, c := range map[string]struct {
		voters []view
		want   string
	}{
		"one main's suspicion is not enough":   {[]view{gone, suspects("b", 5, 9), content}, ""},
		"nor is it between two":                {[]view{gone, suspects("b", 5, 9)}, ""},
		"nor two of five":                      {[]view{gone, suspects("b", 5, 9), suspects("c", 5, 9), content, content}, ""},
		"suspicion of an earlier leader":       {[]view{gone, suspects("b", 5, 9), voter("c", beat{RaftTerm: 4, Suspects: true})}, ""},
		"suspicion from a main since silent":   {[]view{gone, suspects("b", 5, 9), unheard}, ""},
		"the longer log":                       {[]view{gone, suspects("b", 5, 10), suspects("c", 5, 9)}, "b"},
		"the newer log, though it is shorter":  {[]view{gone, suspects("b", 5, 3), suspects("c", 4, 9)}, "b"},
		"of equal logs, the one fit to lead":   {[]view{gone, suspects("b", 5, 9), troubled}, "b"},
		"of equal mains, the same one for all": {[]view{suspects("c", 5, 9), gone, suspects("b", 5, 9)}, "c"},
	} {
		assert.Equal(t, c.want, successor(c.voters, 5, now), name)
	}
}
