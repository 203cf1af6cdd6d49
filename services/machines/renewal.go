package machines

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
)

const (
	renewEvery = time.Minute
	// retireAfter counts from when the broker confirmed the new certificate. From
	// its signing, it could shut out a machine that never received it.
	retireAfter = 24 * time.Hour
	// renewTimeout and concurrentRenewals bound what silent brokers hold up.
	renewTimeout       = 10 * time.Second
	concurrentRenewals = 16
)

// certified is a key with a new certificate.
type certified struct {
	keyID            string
	certificate      []byte
	expires, renewAt time.Time
}

// sign must come before a transaction's first query, which keeps it outside.
func (s *Service) sign(der []byte) (certified, error) {
	request, err := identity.Claim{Request: der}.Verify()
	if err != nil {
		return certified{}, err
	}
	certificate, err := s.node.Keys().Issue(cluster.RoleMachine, request.PublicKey)
	if err != nil {
		return certified{}, err
	}
	leaf, err := x509.ParseCertificate(certificate)
	if err != nil {
		return certified{}, err
	}
	return certified{cluster.KeyID(leaf.RawSubjectPublicKeyInfo), certificate, leaf.NotAfter, leaf.NotAfter.Add(-cluster.RenewBefore)}, nil
}

// renewing is a machine whose renewal is due or under way.
type renewing struct {
	ID, Name, KeyID, NextKeyID string
	Delivered, Overdue         bool
}

// renewAll takes each renewal as far as it can go. Its steps are:
//
//  1. the broker saves a new key
//  2. the leader signs it, and commits it as the machine's next key
//  3. the broker saves the certificate, and shows it to every main
//  4. the leader commits that it was delivered
//  5. once it is shown the next key, or a day after 4, the leader retires the old
//
// The old key works until 5 and the new one from 3, and until 4 the steps are
// repeated from 1 with the same key. So a crash anywhere leaves a way in.
func (s *Service) renewAll(ctx context.Context, term *authority.Term) error {
	if err := s.revokeAgain(ctx, term); err != nil {
		return err
	}
	due, err := authority.All[renewing](ctx, s.roll.db, `SELECT id, name, key_id, coalesce(next_key_id, '') AS next_key_id,
			next_delivered_at IS NOT NULL AS delivered, coalesce(next_delivered_at < now() - $1::interval, false) AS overdue
		FROM machines WHERE revoked_at IS NULL AND (renew_at <= now() OR next_key_id IS NOT NULL)`, retireAfter)
	var group errgroup.Group
	group.SetLimit(concurrentRenewals)
	for _, m := range due {
		group.Go(func() error {
			if err := s.renewOne(ctx, term, m); err != nil {
				return fmt.Errorf("renew the certificate of machine %s: %w", m.Name, err)
			}
			return nil
		})
	}
	return errors.Join(err, group.Wait())
}

func (s *Service) renewOne(ctx context.Context, term *authority.Term, m renewing) error {
	if _, used := s.roll.shown.Load(m.NextKeyID); used || m.Overdue {
		return s.retire(ctx, term, m)
	}
	l := s.links.Get(m.ID)
	if l == nil || m.Delivered {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	request, err := link.NextKey.Call(ctx, l.Conn, AuthorityOf(term), m.KeyID)
	if err != nil {
		return err
	}
	next, err := s.sign(request)
	if err != nil {
		return err
	}
	err = term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		// A machine must not claim a key that is, or was until it was revoked, another's.
		_, err := authority.Value[bool](ctx, tx, `UPDATE machines SET next_key_id = $3, next_expires_at = $4
			WHERE id = $1 AND key_id = $2 AND revoked_at IS NULL AND NOT EXISTS (SELECT FROM machines WHERE key_id = $3) RETURNING true`,
			m.ID, m.KeyID, next.keyID, next.expires)
		tx.Audit(authority.Entry{Actor: l.Machine.Name, Action: "machine.certify", Subject: m.Name})
		return err
	})
	if err != nil {
		return err
	}
	if _, err := link.Certify.Call(ctx, l.Conn, AuthorityOf(term), next.certificate); err != nil {
		return err
	}
	return term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		tx.Queue(`UPDATE machines SET next_delivered_at = now() WHERE id = $1 AND next_key_id = $2`, m.ID, next.keyID)
		tx.Wake(s.renew.Ring)
		return nil
	})
}

func (s *Service) retire(ctx context.Context, term *authority.Term, m renewing) error {
	return term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		_, err := authority.Value[bool](ctx, tx, `UPDATE machines SET key_id = next_key_id, expires_at = next_expires_at, renew_at = next_expires_at - $3::interval,
			next_key_id = NULL, next_expires_at = NULL, next_delivered_at = NULL WHERE id = $1 AND next_key_id = $2 RETURNING true`, m.ID, m.NextKeyID, cluster.RenewBefore)
		identity.Spend(tx, m.KeyID)
		ReturnApproval.Clear(tx, m.ID)
		tx.Audit(authority.Entry{Actor: "machine " + m.Name, Action: "machine.rekey", Subject: m.Name})
		tx.Wake(s.roll.wake.Ring)
		return err
	})
}

// revokeAgain repairs a database that has lost a revocation which this main saw.
func (s *Service) revokeAgain(ctx context.Context, term *authority.Term) error {
	revoked := slices.Collect(maps.Keys(s.roll.edition.Load().Revoked))
	if len(revoked) == 0 {
		return nil
	}
	lost, err := authority.Values[api.Name](ctx, s.roll.db, `SELECT name FROM machines WHERE revoked_at IS NULL AND id = ANY($1)`, revoked)
	for _, name := range lost {
		err = errors.Join(err, term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
			_, err := revoke(ctx, tx, name)
			tx.Audit(authority.Entry{Actor: "regent", Action: "machine.revoke", Subject: string(name)})
			return err
		}))
	}
	return err
}

func (s *Service) renewNow(ctx context.Context, c *api.Change, in ref) (Machine, error) {
	c.Subject = string(in.Name)
	m, err := authority.One[Machine](ctx, c.Tx, `UPDATE machines SET renew_at = now() WHERE name = $1 AND revoked_at IS NULL RETURNING `+columns, in.Name)
	if err != nil {
		return m, api.IfMissing(err, noSuchMachine(in.Name))
	}
	state, err := returnState(ctx, c.Tx, m.ID)
	if state == link.Denied {
		ReturnApproval.Clear(c.Tx, m.ID)
	}
	c.Tx.Wake(s.renew.Ring)
	return s.live(m), err
}
