package machines

import (
	"context"
	"sync"
	"time"

	"github.com/regent/regent/cluster"
)

const (
	revokedTopic = "revoked machines"
	// staleAfter is a reading missed. With rollEvery it stays under a second.
	staleAfter = 2 * rollEvery
)

// askPeers learns of revocations from the other mains for as long as this one
// cannot read the database. Keys it takes only from the database.
func (r *roll) askPeers(ctx context.Context) {
	var asking sync.WaitGroup
	defer asking.Wait()
	for ctx.Err() == nil {
		if last := r.lastRead.Load(); last == nil || time.Since(*last) > staleAfter {
			for _, m := range r.node.Roster().Mains {
				if m.ID != r.node.Self().ID {
					asking.Go(func() { r.ask(ctx, m) })
				}
			}
		}
		cluster.Rest(ctx, rollEvery)
	}
}

func (r *roll) ask(ctx context.Context, m cluster.Main) {
	var revoked map[string]bool
	if r.node.Ask(ctx, m, revokedTopic, &revoked) != nil {
		return // it is asked again
	}
	for id := range revoked {
		if !r.revoked(id) {
			r.adopt(func(e *edition) *edition { return e.without(revoked) })
			return
		}
	}
}
