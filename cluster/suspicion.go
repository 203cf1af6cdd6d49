package cluster

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	minSilence = 200 * time.Millisecond
	// maxSilence is where Raft's own timers take over.
	maxSilence = time.Second
	// gapHalfLife is how slowly a bad moment on a link is forgotten.
	gapHalfLife = time.Minute
)

// gaps remembers the longest recent wait between a peer's beats, which is what
// delay, jitter, loss and load add up to.
type gaps struct {
	peak   time.Duration
	at     time.Time
	before time.Duration // what peak replaced
}

func (g gaps) faded(now time.Time) time.Duration {
	return time.Duration(float64(g.peak) * math.Exp2(-float64(now.Sub(g.at))/float64(gapHalfLife)))
}

func (g gaps) observe(gap time.Duration, now time.Time) gaps {
	if gap > g.faded(now) && gap < maxSilence {
		return gaps{gap, now, g.faded(now)}
	}
	return g
}

// retract forgets a peak that news of an election follows closely. That gap was
// an outage, and must not slow the next failover.
func (g gaps) retract(now time.Time) gaps {
	if now.Sub(g.at) < maxSilence {
		g.peak = g.before
	}
	return g
}

// limit is how long the peer may be silent before it is suspected.
func (g gaps) limit(now time.Time) time.Duration {
	return min(max(2*g.faded(now), minSilence), maxSilence)
}

// suspect reports whether a leader looks gone to a main that has known it as
// leader since led, and has itself been running without a stall since awake.
// Raft's last contact is a sign of life too, which bridges a pulse that is held
// up. It counts as a beat older, so that it never delays a true suspicion.
func suspect(leader view, led, awake, contact, now time.Time) bool {
	if leader.closed.After(led) || leader.connected && leader.beat.Stalled {
		return true
	}
	quietSince := slices.MaxFunc([]time.Time{leader.heard, led, awake, contact.Add(-beatEvery)}, time.Time.Compare)
	return now.Sub(quietSince) > leader.gaps.limit(now)
}

// successor names the voter that should stand against raftTerm's leader, or
// nobody until a majority suspects it. Mains that have heard the same beats
// agree, so the vote is not split.
func successor(voters []view, raftTerm uint64, now time.Time) (id string) {
	suspecting := slices.DeleteFunc(slices.Clone(voters), func(v view) bool {
		return !v.alive(now) || !v.beat.Suspects || v.beat.RaftTerm != raftTerm
	})
	if len(suspecting) < majority(len(voters)) {
		return ""
	}
	return slices.MaxFunc(suspecting, func(a, b view) int {
		return cmp.Or(
			cmp.Compare(a.beat.LogTerm, b.beat.LogTerm), // only the newest log can win
			cmp.Compare(a.beat.LogIndex, b.beat.LogIndex),
			cmp.Compare(len(b.beat.Trouble), len(a.beat.Trouble)), // none is shortest
			cmp.Compare(a.ID, b.ID),
		)
	}).ID
}

func majority(voters int) int { return voters/2 + 1 }
