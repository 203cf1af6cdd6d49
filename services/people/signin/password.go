package signin

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"slices"
	"time"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

// A stored password is its format, a salt and a hash. Format 1 is argon2id with
// the parameters below.
const (
	passwordFormat = 1
	saltLength     = 16
	hashLength     = 32
	argonPasses    = 2
	argonKiB       = 19 * 1024
)

var errWrong = api.Unauthorized("the name, password or code is wrong, or that code was used already")

// hashPassword normalises first, since keyboards differ in how they spell é.
func hashPassword(password string, salt []byte) []byte {
	return slices.Concat([]byte{passwordFormat}, salt, argon2.IDKey([]byte(norm.NFKC.String(password)), salt, argonPasses, argonKiB, 1, hashLength))
}

// matches takes as long for a person who has no password, or does not exist.
func matches(password string, stored []byte) bool {
	salt := make([]byte, saltLength)
	if len(stored) > 0 {
		copy(salt, stored[1:])
	}
	return subtle.ConstantTimeCompare(hashPassword(password, salt), stored) == 1
}

// NewPassword is a password that a person chooses.
type NewPassword struct {
	Password string `json:"password" validate:"required,min=12,max=256"`
}

func (s *Service) hash(ctx context.Context, personID string, p NewPassword) (hash []byte, _ error) {
	salt := make([]byte, saltLength)
	rand.Read(salt)
	err := s.gate.pass(ctx, "person "+personID, false, func() error {
		hash = hashPassword(p.Password, salt)
		return nil
	})
	return hash, err
}

// secrets is what a password and a code are checked against.
type secrets struct {
	ID       string
	Password []byte
	TOTPSeed []byte
	HasCode  bool // the code is one of their recovery codes
}

// provePassword returns whose proof it is, and spends its code in c.Tx. It must
// come before any query in c.Tx, which would hold a connection while it waits.
func (s *Service) provePassword(ctx context.Context, c *api.Change, name api.Name, proof Proof, lanes []lane) (string, error) {
	if name == "" || proof.Password == "" || proof.Code == "" {
		return "", api.Invalid("name, password and code are all required, unless there is a passkey")
	}
	var (
		held  secrets
		taken lane
		step  int64
	)
	err := s.gate.pass(ctx, lanes[0].buckets[0].key, lanes[0].public, func() (err error) {
		if taken, err = s.charge(ctx, c.Term, lanes); err != nil {
			return err
		}
		held, err = authority.One[secrets](ctx, c.DB, `SELECT id, password, totp_seed, EXISTS (SELECT FROM recovery_codes WHERE person_id = id AND hash = $2) AS has_code
			FROM people WHERE name = $1 AND removed_at IS NULL`, name, hashRecoveryCode(proof.Code))
		if err == nil {
			c.Subject = string(name) // any other may be a password in the wrong field
		} else if !errors.Is(err, authority.ErrNoRows) {
			return err
		}
		if step, err = s.stepOf(held, proof.Code, time.Now()); err != nil {
			return err
		}
		if !matches(proof.Password, held.Password) || step == 0 && !held.HasCode {
			return errWrong
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	_, err = authority.Value[bool](ctx, c.Tx, `UPDATE people SET totp_step = greatest(totp_step, $3)
		WHERE id = $1 AND password = $2 AND (totp_step < $3 OR $4) RETURNING true`, held.ID, held.Password, step, held.HasCode)
	if err == nil && held.HasCode {
		_, err = authority.Value[bool](ctx, c.Tx, `DELETE FROM recovery_codes WHERE person_id = $1 AND hash = $2 RETURNING true`, held.ID, hashRecoveryCode(proof.Code))
		c.Tx.Audit(authority.Entry{Actor: string(name), Address: c.Address, Action: "recovery_codes.use", Subject: string(name)})
	}
	s.refund(c.Tx, taken)
	return held.ID, api.IfMissing(err, errWrong)
}

func (s *Service) changePassword(ctx context.Context, c *api.Change, in NewPassword) (none api.None, _ error) {
	hash, err := s.hash(ctx, c.Caller.ID, in)
	if err != nil {
		return none, err
	}
	if err := people.Hold(ctx, c); err != nil {
		return none, err
	}
	c.Tx.Queue(`UPDATE people SET password = $2 WHERE id = $1`, c.Caller.ID, hash)
	c.Tx.Queue(`DELETE FROM tokens WHERE person_id = $1 AND kind = 'login' AND id <> $2`, c.Caller.ID, c.Caller.Credential)
	return none, nil
}
