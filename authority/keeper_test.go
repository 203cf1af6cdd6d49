package authority_test

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

func TestOneTermsWorkersEndBeforeTheNextsStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var running, terms atomic.Int32
	var lingering atomic.Bool
	release := make(chan struct{})
	w.workers = func(n *regenttest.Node) []authority.Worker {
		if n.Name != "a" {
			return nil
		}
		return []authority.Worker{{Name: "slow to end", Pass: func(ctx context.Context, _ *authority.Term) error {
			terms.Add(1)
			assert.Equal(t, int32(1), running.Add(1), "two terms' workers ran at once")
			defer running.Add(-1)
			<-ctx.Done()
			if lingering.Load() {
				<-release
			}
			return nil
		}}}
	}
	a, b := w.start(2).All[0], w.All[1]
	w.passTo(a)
	regenttest.Await(t, "a's worker runs", func() bool { return running.Load() == 1 })
	before := terms.Load()

	// Leadership goes back and forth as fast as it can, while no takeover can finish.
	lingering.Store(true)
	w.exec(`BEGIN; LOCK audit`)
	for range 5 {
		w.passTo(b)
		w.passTo(a)
	}
	w.exec(`COMMIT`)
	assert.Never(t, func() bool { return terms.Load() != before }, 300*time.Millisecond, 10*time.Millisecond)

	close(release)
	w.passTo(a)
	regenttest.Await(t, "a's next term has its worker", func() bool { return terms.Load() > before })
	_, term := w.term()
	assert.NoError(t, term.Write(t.Context(), note("afterwards")))
}

func TestALeaderWithAStuckStoreStopsLeading(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start(3)
	var old *regenttest.Node
	var term *authority.Term
	// An overloaded machine can end a term, but not every time.
	regenttest.Await(t, "a term outlasts a short stall", func() bool {
		old, term = w.term()
		old.Disk.Lock()
		time.Sleep(time.Second) // the fault itself: longer than the gap between marks
		old.Disk.Unlock()
		mark := old.Mark().Count
		regenttest.Await(t, "marks go on", func() bool { return old.Mark().Count > mark+1 })
		return term.Context().Err() == nil
	})

	old.Disk.Lock()
	heir := w.Leader(old)
	regenttest.Await(t, "the old term ends", func() bool { return term.Context().Err() != nil })
	assert.ErrorIs(t, term.Write(t.Context(), note("stale")), authority.ErrFenced)
	regenttest.Await(t, "status names the disk", func() bool {
		return slices.Contains(heir.Status().Problems, "main "+old.Name+": its disk is not completing Raft's writes")
	})

	old.Disk.Unlock()
	w.AwaitHealthy()
}

func TestLeadershipGoesToAMainThatCanReachTheDatabase(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	network := rig.NewNetwork()
	t.Cleanup(network.Close)
	database, err := url.Parse(w.url)
	require.NoError(t, err)
	port, cuts := regenttest.Ports(t), map[string]func(){}
	relayOf := func(name string) string { return regenttest.Loopback(port + int(name[0]-'a')) }
	connect := func(name string) {
		cuts[name], err = network.Relay(relayOf(name), database.Host, nil)
		require.NoError(t, err)
	}
	for _, name := range []string{"a", "b", "c"} {
		connect(name)
	}
	w.urlOf = func(n *regenttest.Node) string { return strings.Replace(w.url, database.Host, relayOf(n.Name), 1) }
	w.start(3)

	// Only the leader cannot reach it; and then only the winner of an election.
	first := w.Leader()
	cuts[first.Name]()
	w.Leader(first)
	w.passTo(first)
	second := w.Leader(first)

	// Then none can. Leadership stays put, and status names the cause.
	for _, cut := range cuts {
		cut()
	}
	regenttest.Await(t, "every main names the database", func() bool {
		status := second.Status()
		return status.Leader == "" && strings.Count(strings.Join(status.Problems, " "), "the database is unavailable") == 3
	})
	epoch := second.Status().Epoch
	assert.Never(t, func() bool { return second.Status().Epoch > epoch+1 }, 2*time.Second, 50*time.Millisecond)

	connect(first.Name)
	regenttest.Await(t, "the one that can, leads", func() bool { return w.Leader() == first })
}

func TestHandoversBackOffWhenEveryTakeoverFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start(3)
	old, _ := w.term()
	w.exec(`ALTER TABLE audit ADD CONSTRAINT broken CHECK (false) NOT VALID`) // which no probe sees
	w.passTo(w.Other(old))
	regenttest.Await(t, "status names the cause on every main", func() bool {
		return strings.Count(strings.Join(old.Status().Problems, " "), "it failed to lead") == 3
	})
	epoch := old.Status().Epoch
	assert.Never(t, func() bool { return old.Status().Epoch > epoch+20 }, 2*time.Second, 50*time.Millisecond) // unchecked, hundreds

	w.exec(`ALTER TABLE audit DROP CONSTRAINT broken`)
	w.Leader()
}
