package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
)

const (
	// The waits between attempts grow fourfold from firstRetry: about eight hours in all.
	maxAttempts = 8
	firstRetry  = 5 * time.Second
	// alertFrom is the attempt whose failure is no longer a blip.
	alertFrom = 4
	// lookPause keeps a busy inbox from costing a query for each of its commits.
	lookPause = 200 * time.Millisecond
	// lookAgain finds a commit that was in doubt, and landed after it was told of.
	lookAgain = time.Minute
	// deliveryLife also bounds the queue of a receiver that is too slow for it.
	deliveryLife = 7 * 24 * time.Hour

	failing inbox.Kind = "webhook.failing"
)

// Workers make deliveries, and forget them. Each webhook has a queue of its own,
// so one that hangs holds up no other.
func (s *Service) Workers() []authority.Worker {
	return []authority.Worker{
		{Name: "webhooks", Every: time.Second, Pass: s.serve},
		{Name: "webhook retention", Every: time.Hour, Pass: func(ctx context.Context, term *authority.Term) error {
			return term.Prune(ctx, "webhook_deliveries", `created_at < now() - $1::interval`, deliveryLife)
		}},
	}
}

// serve returns once a webhook has been added or removed.
func (s *Service) serve(ctx context.Context, term *authority.Term) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	queues, ctx := errgroup.WithContext(ctx)
	changed, err := term.Watch(ctx, "webhooks")
	if err != nil {
		return err
	}
	names, err := authority.Values[api.Name](ctx, s.DB, `SELECT name FROM webhooks`)
	if err != nil {
		return err
	}
	for _, name := range names {
		queues.Go(func() error { return s.drain(ctx, term, name) })
	}
	<-changed
	stop()
	if err := queues.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (s *Service) drain(ctx context.Context, term *authority.Term, name api.Name) error {
	changed, err := term.Watch(ctx, "webhook_deliveries")
	for err == nil && ctx.Err() == nil {
		var wait time.Duration
		wait, err = authority.Value[time.Duration](ctx, s.DB, `SELECT coalesce(min(next_attempt) - now(), '1 hour')
			FROM webhook_deliveries WHERE webhook = $1 AND state = 'pending'`, name)
		if err == nil && wait <= 0 {
			err = s.attempt(term.Context(), term, name) // once begun it is seen through
		} else if err == nil {
			cluster.Sleep(ctx, lookPause)
			select {
			case <-time.After(min(wait-lookPause, lookAgain)):
			case <-changed:
			}
		}
	}
	return err
}

// attempt tries the delivery that has been due for longest.
func (s *Service) attempt(ctx context.Context, term *authority.Term, name api.Name) error {
	var d Delivery
	var secrets []byte
	var failure error
	err := term.Write(ctx, func(ctx context.Context, tx *authority.Tx) (err error) {
		d, err = authority.One[Delivery](ctx, tx, `UPDATE webhook_deliveries SET attempts = attempts + 1, next_attempt = now() + $2::interval * 4 ^ least(attempts, $3)
			WHERE id = (SELECT id FROM webhook_deliveries WHERE webhook = $1 AND state = 'pending' AND next_attempt <= now() ORDER BY next_attempt, serial LIMIT 1)
			RETURNING *`, name, firstRetry, maxAttempts-2)
		if err == nil {
			secrets, failure = s.Vault.Get(ctx, tx, vaultName(name))
		}
		return err
	})
	var to receiver
	switch {
	case errors.Is(err, authority.ErrNoRows): // it was just removed
		return nil
	case err != nil:
		return err
	case d.Attempts > maxAttempts:
		failure = errors.New("the leader changed during the last attempt")
	case failure != nil || json.Unmarshal(secrets, &to) != nil:
		failure = errors.New("its URL and secret are not in the vault, as after a replacement; remove it and add it again")
	default:
		failure = to.send(ctx, d)
	}
	return term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error { return settle(ctx, tx, d, failure) })
}

func settle(ctx context.Context, tx *authority.Tx, d Delivery, failure error) error {
	state, text := "delivered", ""
	if failure != nil {
		state, text = "pending", authority.Storable(failure.Error(), 300)
		if d.Attempts >= maxAttempts {
			state = "failed"
		}
	}
	// The webhook's row first, as its removal takes them.
	tx.Queue(`SELECT FROM webhooks WHERE name = $1 FOR KEY SHARE`, d.Webhook)
	found, err := authority.Values[string](ctx, tx, `UPDATE webhook_deliveries SET state = $2, last_error = $3, attempts = least(attempts, $4),
			next_attempt = CASE WHEN $2 = 'pending' THEN next_attempt END, finished_at = CASE WHEN $2 <> 'pending' THEN now() END
		WHERE id = $1 RETURNING id`, d.ID, state, text, maxAttempts)
	switch name := string(d.Webhook); {
	case len(found) == 0:
	case failure == nil:
		failing.Clear(tx, name)
	case d.Attempts >= alertFrom:
		failing.Alert(tx, inbox.Notice{Key: name, Subject: name, Private: true,
			Message: fmt.Sprintf("Webhook %[1]s takes no deliveries; `regent webhook deliveries %[1]s` says why.", name)})
	}
	return err
}
