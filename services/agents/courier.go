package agents

import (
	"context"
	"sync"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

const (
	// offerEvery is well within the time for which a hook waits without a leader's word.
	offerEvery = 2 * time.Second
	// sweepEvery catches a commit that landed after its connection was given up on,
	// and so woke nobody.
	sweepEvery = 30 * time.Second
	// errandTimeout covers the typing of a message.
	errandTimeout = 10 * time.Second
)

// errand is one call to a broker. It is safe to repeat, also beside itself, so one
// that fails is simply found again.
type errand func(context.Context)

// courier runs the errands that find returns, whenever it is woken and for as long
// as there are any. It waits for none, so a silent machine delays no other.
func courier(name string, wake *cluster.Signal, find func(context.Context, *authority.Term) ([]errand, error)) authority.Worker {
	return authority.Worker{Name: name, Every: offerEvery, Pass: func(ctx context.Context, term *authority.Term) error {
		var running sync.WaitGroup
		defer running.Wait()
		for {
			woken := wake.Changed()
			errands, err := find(ctx, term)
			if err != nil {
				return err
			}
			pause := sweepEvery
			for _, run := range errands {
				pause = offerEvery
				running.Go(func() {
					ctx, cancel := context.WithTimeout(ctx, errandTimeout)
					defer cancel()
					run(ctx)
				})
			}
			select {
			case <-woken:
			case <-time.After(pause):
			case <-ctx.Done():
				return nil
			}
		}
	}}
}

// settled returns once all that has been read is safe on a standby, which a commit
// whose wait was cut short need not be. Any acknowledged write shows that.
func settled(ctx context.Context, term *authority.Term, lockRows string, args ...any) error {
	return term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		tx.Queue(lockRows, args...)
		return nil
	})
}
