package certificates

import (
	"context"
	"errors"

	"github.com/mholt/acmez/v3/acme"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/record"
)

// challengeHolder holds the challenge values in the ledger.
const challengeHolder = "challenge"

// solver answers DNS-01 with one ledger record for each value, so values at one
// name merge, and each leaves alone. It remembers nothing: what a dead leader
// left, its successor's ledger withdraws.
type solver struct {
	ledger      *dns.Ledger
	db          *authority.DB
	term        *authority.Term
	nameservers dns.Nameservers
}

func challengeKey(c acme.Challenge) dns.Key {
	return dns.KeyOf(record.Listed(c.DNS01TXTRecordName()), record.TXT, c.DNS01KeyAuthorization())
}

func (s solver) Present(ctx context.Context, c acme.Challenge) error {
	key := challengeKey(c)
	return s.term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		_, err := s.ledger.Want(ctx, tx, dns.Wish{Name: key.Name, Type: key.Type, Values: []string{key.Text}, Holder: challengeHolder, During: s.term})
		return err
	})
}

// Wait keeps the CA from looking too early, which would fail the order.
func (s solver) Wait(ctx context.Context, c acme.Challenge) error {
	if err := s.ledger.Await(ctx, challengeKey(c)); err != nil {
		return err
	}
	r, err := s.ledger.Get(ctx, s.db, challengeKey(c))
	if err != nil {
		return err
	}
	return s.nameservers.AwaitServed(ctx, r)
}

func (s solver) CleanUp(ctx context.Context, c acme.Challenge) error {
	return s.term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		if _, err := s.ledger.Withdraw(ctx, tx, challengeKey(c), challengeHolder); !errors.Is(err, authority.ErrNoRows) {
			return err
		}
		return nil
	})
}
