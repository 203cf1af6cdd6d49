package broker

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/regent/regent/broker/link"
)

// obedience holds the highest authority that the broker has seen.
type obedience struct {
	store *store
	log   *slog.Logger

	mu      sync.Mutex
	highest link.Authority
	reign   context.Context // ends when highest rises
	depose  context.CancelFunc
}

func newObedience(s *store, log *slog.Logger) (*obedience, error) {
	highest, err := load[link.Authority](s, authorityKey)
	o := &obedience{store: s, log: log, highest: highest}
	o.reign, o.depose = context.WithCancel(context.Background())
	return o, err
}

// obey puts a higher authority on disk before its first command runs, so that
// no restart lets an older one back in.
func (o *obedience) obey(a link.Authority) (context.Context, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !a.Supersedes(o.highest) {
		return nil, &link.RemoteError{Stale: true, Message: fmt.Sprintf("generation %d, epoch %d is stale: this broker obeys generation %d, epoch %d",
			a.Generation, a.Epoch, o.highest.Generation, o.highest.Epoch)}
	}
	if a != o.highest {
		if err := o.store.save(authorityKey, a); err != nil {
			return nil, err
		}
		o.depose()
		o.highest = a
		o.reign, o.depose = context.WithCancel(context.Background())
		o.log.Info("following a new leader", "generation", a.Generation, "epoch", a.Epoch)
	}
	return o.reign, nil
}
