package api

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/regent/regent/authority"
)

// Migrations holds the table of idempotency keys.
//
//go:embed *.sql
var Migrations embed.FS

const (
	maxKeyLength = 255
	keyLife      = 24 * time.Hour
)

// mutate commits a change together with its audit row and its reply.
//
// The key is not looked up first, which would cost every write a round trip.
// Its primary key stops a repeat instead, also one that races the original, and
// only a write that failed looks for an earlier reply.
func (x *exchange) mutate(term *authority.Term, fn func(context.Context, *Change) (any, error)) error {
	key, err := x.idempotencyKey()
	if err != nil {
		return err
	}
	// A caller that hangs up must not turn a commit into an unknown outcome.
	ctx := context.WithoutCancel(x.r.Context())
	change := &Change{Call: x.call, Term: term, key: key}
	x.change = change
	var body []byte
	err = term.WriteBrief(ctx, func(ctx context.Context, tx *authority.Tx) error {
		change.Tx = tx
		out, err := fn(ctx, change)
		if err != nil {
			return err
		}
		if body, err = encode(out); err != nil {
			return err
		}
		tx.Audit(change.Entry(x.route.Action))
		if key == nil {
			return nil
		}
		sealed, err := x.Keys.Seal(body, x.fingerprint(key))
		tx.Refuse("idempotency_keys_pkey", ErrKeyUsed)
		tx.Queue(`INSERT INTO idempotency_keys (key, reply) VALUES ($1, $2)`, key, sealed)
		return err
	})
	if problem := explain(err); key != nil && problem != nil && replayable(problem) {
		if body, err = x.replay(ctx, term, key, err); err == nil && change.Repeated != nil {
			err = change.Repeated(ctx, body)
		}
	} else if err == nil && change.Then != nil {
		err = change.Then(ctx)
	}
	if errors.Is(err, authority.ErrFenced) { // name the successor, if there is one by now
		if _, successor := x.awaitTerm(); successor != nil {
			return successor
		}
	}
	if err == nil {
		x.reply(body)
	}
	return err
}

// ErrKeyUsed refuses a request whose key an earlier, different one has committed.
var ErrKeyUsed = Invalid("this Idempotency-Key was used for a different request; use a new key for each")

// replayable reports whether a refusal could be due to the request's own first
// success. A caller who is now forbidden is not shown what they once were,
// and one who is throttled costs no further write.
func replayable(p *Problem) bool {
	return p.Status < http.StatusInternalServerError && p.Status != http.StatusForbidden && !p.hidden && p.Status != http.StatusTooManyRequests
}

// replay returns the reply stored under key, or else refusal.
func (x *exchange) replay(ctx context.Context, term *authority.Term, key []byte, refusal error) ([]byte, error) {
	var sealed []byte
	err := term.Write(ctx, func(ctx context.Context, tx *authority.Tx) (err error) {
		// This writes because the first commit may be visible and yet not on a
		// synchronous standby. Once a later one is acknowledged, it is.
		sealed, err = authority.Value[[]byte](ctx, tx, `UPDATE idempotency_keys SET used_at = now() WHERE key = $1 RETURNING reply`, key)
		return err
	})
	if errors.Is(err, authority.ErrNoRows) {
		return nil, refusal
	} else if err != nil {
		return nil, err
	}
	body, err := x.Keys.Open(sealed, x.fingerprint(key))
	if err != nil {
		return nil, ErrKeyUsed
	}
	return body, nil
}

// idempotencyKey returns the request's key, made its caller's own, or nil.
func (x *exchange) idempotencyKey() ([]byte, error) {
	key := x.r.Header.Get("Idempotency-Key")
	if key == "" {
		return nil, nil
	}
	if len(key) > maxKeyLength {
		return nil, Invalid("Idempotency-Key must be at most %d bytes", maxKeyLength)
	}
	sum := sha256.Sum256([]byte(x.call.Caller.ID + "\x00" + key))
	return sum[:], nil
}

// fingerprint binds a stored reply to its request. It is never stored, so the
// database holds nothing to test a guess at the request's body against.
func (x *exchange) fingerprint(key []byte) string {
	return fmt.Sprintf("reply %x %s %s %x", key, x.r.Method, x.r.URL.RequestURI(), sha256.Sum256(x.body))
}

// Pruner forgets idempotency keys a day after their last use.
func Pruner() authority.Worker {
	return authority.Worker{Name: "idempotency keys", Every: time.Minute, Pass: func(ctx context.Context, term *authority.Term) error {
		return term.Prune(ctx, "idempotency_keys", `used_at < now() - $1::interval`, keyLife)
	}}
}
