package signin

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/netip"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

const (
	throttleWindow = 15 * time.Minute
	addressGuesses = 10
	// nameGuesses is more than one address gets in two windows, which is as
	// many as can overlap one of the name's.
	nameGuesses = 25
	ownGuesses  = 10
)

// bucket counts the attempts that share something, such as an address.
type bucket struct {
	key   string
	limit int
}

// lane is a way in. An attempt takes it if each of its buckets has room.
type lane struct {
	buckets []bucket
	// public says that it takes no credential to be in this lane.
	public bool
}

// signInLanes keeps strangers, however many, from locking a person out. They
// can fill the bucket of a name, but a browser that has signed in before has
// its own, and a recovery code cannot be guessed and so needs none.
func signInLanes(address string, in Attempt, knownDevice bool) []lane {
	strangers := lane{public: true, buckets: []bucket{{"address " + network(address), addressGuesses}}}
	if !isRecoveryCode(in.Code) {
		strangers.buckets = append(strangers.buckets, bucket{"name " + string(in.Name), nameGuesses})
	}
	if knownDevice {
		return []lane{{buckets: []bucket{{"device " + string(in.Name), ownGuesses}}}, strangers}
	}
	return []lane{strangers}
}

// network takes an IPv6 subscriber's many addresses as one.
func network(address string) string {
	ip, err := netip.ParseAddr(address)
	if err != nil || ip.Unmap().Is4() {
		return address
	}
	return netip.PrefixFrom(ip.WithZone(""), 64).Masked().String()
}

// charge commits an attempt to the first lane with room, before it is judged.
// So neither guessing in parallel nor a failover wins another guess.
func (s *Service) charge(ctx context.Context, term *authority.Term, lanes []lane) (taken lane, err error) {
	for _, taken = range lanes {
		err = term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error { return s.count(ctx, tx, taken.buckets...) })
		if _, full := errors.AsType[*api.Problem](err); !full {
			break
		}
	}
	return taken, err
}

func (s *Service) count(ctx context.Context, tx *authority.Tx, buckets ...bucket) error {
	type row struct {
		Attempts int
		Remains  time.Duration
	}
	for _, b := range buckets {
		counted, err := authority.One[row](ctx, tx, `INSERT INTO throttles AS t (key, attempts, expires_at) VALUES ($1, 1, now() + $2::interval)
			ON CONFLICT (key) DO UPDATE SET
				attempts   = CASE WHEN t.expires_at > now() THEN t.attempts + 1 ELSE 1 END,
				expires_at = CASE WHEN t.expires_at > now() THEN t.expires_at ELSE excluded.expires_at END
			RETURNING attempts, expires_at - now() AS remains`, s.bucketKey(b), throttleWindow)
		if err != nil {
			return err
		}
		if counted.Attempts > b.limit {
			return api.Errorf(http.StatusTooManyRequests, "too many attempts; try again in %.0f min", math.Ceil(counted.Remains.Minutes()))
		}
	}
	return nil
}

// refund takes back an attempt that was right. It forgives no others, or whoever
// has one account could guess at the rest for ever.
func (s *Service) refund(tx *authority.Tx, taken lane) {
	for _, b := range taken.buckets {
		tx.Queue(`UPDATE throttles SET attempts = attempts - 1 WHERE key = $1 AND attempts > 0`, s.bucketKey(b))
	}
}

func (s *Service) bucketKey(b bucket) []byte { return s.people.Keys.Stamp("throttle " + b.key) }
