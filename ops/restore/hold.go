package restore

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
)

// PublishingHeld stands for as long as the old cluster could still write to DNS.
const PublishingHeld inbox.Kind = "publishing.held"

func holdPublishing(tx *authority.Tx, zones []string) {
	PublishingHeld.Ask(tx, inbox.Notice{Subject: "publishing", Message: "Publishing is held, since the old cluster can still change " + strings.Join(zones, ", ") +
		". Revoke its credentials at each provider, store new ones with `regent dns add --replace`, and then allow this."})
}

// AnswerHeld takes the owner's word that the old DNS credentials are revoked.
func AnswerHeld(_ context.Context, c *api.Change, item inbox.Item) error {
	if item.Decision != inbox.Allow {
		return api.Conflict("publishing stays held while this is open; allow it once the old credentials are revoked")
	}
	PublishingHeld.Clear(c.Tx, item.Key)
	return c.Caller.Confirmed()
}

// Publishers returns workers that do nothing while publishing is held.
func Publishers(db *authority.DB, workers ...authority.Worker) (held []authority.Worker) {
	var free atomic.Bool // for good, since only a restore holds publishing
	for _, w := range workers {
		pass := w.Pass
		w.Pass = func(ctx context.Context, term *authority.Term) error {
			for term.Authority().Generation.Counter > 1 && !free.Load() {
				if _, err := PublishingHeld.Find(ctx, db, ""); errors.Is(err, authority.ErrNoRows) {
					free.Store(true)
				} else if err != nil {
					return err
				} else {
					time.Sleep(250 * time.Millisecond)
				}
			}
			return pass(ctx, term)
		}
		held = append(held, w)
	}
	return held
}
