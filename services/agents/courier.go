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

// settled returns the values of a query once they are safe on a standby, which a
// commit whose wait was cut short need not be. Locking their rows is a write, and its
// acknowledgement shows that. They are read anew, since a standby that never had
// them may have been promoted since the caller looked.
func settled(ctx context.Context, term *authority.Term, query string, ids []string) (safe []string, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	err = term.Write(ctx, func(ctx context.Context, tx *authority.Tx) (err error) {
		safe, err = authority.Values[string](ctx, tx, query+` FOR KEY SHARE`, ids)
		return err
	})
	return safe, err
}
