package signin

import (
	"context"
	"crypto/rand"
	"encoding/base32"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/pquerna/otp/hotp"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

const (
	stepSeconds = 30
	seedBytes   = 20

	recoveryCodes      = 10
	recoveryCodeLength = 16 // 80 bits
)

// plain returns a code without the case, spaces and dashes it was typed with.
func plain(code string) string {
	return strings.ToUpper(strings.Join(strings.FieldsFunc(code, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Dash, r) }), ""))
}

// Authenticator is a TOTP seed, and a code that shows that an app has it.
type Authenticator struct {
	Seed string `json:"totp_seed" validate:"required,max=128"` // base32, of at least 160 bits
	Code string `json:"code" validate:"required,max=64"`
}

// NewSeed returns a seed to offer to a person's app.
func NewSeed() string {
	seed := make([]byte, seedBytes)
	rand.Read(seed)
	return base32.StdEncoding.EncodeToString(seed)
}

// matchStep returns the time step of which code is the code, or 0. It allows for
// a clock that is one step off, and prefers the latest, which spends the others.
func matchStep(seed, code string, now time.Time) int64 {
	current := now.Unix() / stepSeconds
	for step := current + 1; step >= current-1; step-- {
		if hotp.Validate(plain(code), uint64(step), seed) {
			return step
		}
	}
	return 0
}

func seedBinding(personID string) string { return "people.totp_seed " + personID }

func (s *Service) stepOf(held secrets, code string, now time.Time) (int64, error) {
	if held.TOTPSeed == nil {
		return 0, nil
	}
	seed, err := s.people.Keys.Open(held.TOTPSeed, seedBinding(held.ID))
	if err != nil {
		return 0, fmt.Errorf("open the TOTP seed of person %s: %w", held.ID, err)
	}
	return matchStep(string(seed), code, now), nil
}

func (s *Service) setAuthenticator(tx *authority.Tx, personID string, a Authenticator) error {
	seed := plain(a.Seed)
	if raw, err := base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(strings.TrimRight(seed, "=")); err != nil || len(raw) < seedBytes {
		return api.Invalid("totp_seed must be at least %d random bytes in base32", seedBytes)
	}
	step := matchStep(seed, a.Code, time.Now())
	if step == 0 {
		return api.Invalid("that is not the code for this key now; add the key to your authenticator, and check its clock")
	}
	sealed, err := s.people.Keys.Seal([]byte(seed), seedBinding(personID))
	tx.Queue(`UPDATE people SET totp_seed = $2, totp_step = $3 WHERE id = $1`, personID, sealed, step)
	return err
}

func (s *Service) changeAuthenticator(ctx context.Context, c *api.Change, in Authenticator) (none api.None, _ error) {
	if err := people.Hold(ctx, c); err != nil {
		return none, err
	}
	return none, s.setAuthenticator(c.Tx, c.Caller.ID, in)
}

func isRecoveryCode(code string) bool { return len(plain(code)) == recoveryCodeLength }

func hashRecoveryCode(code string) []byte { return people.Hash(plain(code)) }

// RecoveryCodes each stand in for the authenticator once. They are shown only
// when they are made.
type RecoveryCodes struct {
	Codes []string `json:"recovery_codes"`
}

func replaceRecoveryCodes(tx *authority.Tx, personID string) (codes []string) {
	var hashes [][]byte
	for range recoveryCodes {
		text := strings.ToLower(rand.Text())
		code := strings.Join([]string{text[:4], text[4:8], text[8:12], text[12:recoveryCodeLength]}, "-")
		codes, hashes = append(codes, code), append(hashes, hashRecoveryCode(code))
	}
	tx.Queue(`DELETE FROM recovery_codes WHERE person_id = $1`, personID)
	tx.Queue(`INSERT INTO recovery_codes (person_id, hash) SELECT $1, unnest($2::bytea[])`, personID, hashes)
	return codes
}

func changeRecoveryCodes(ctx context.Context, c *api.Change, _ api.None) (RecoveryCodes, error) {
	if err := people.Hold(ctx, c); err != nil {
		return RecoveryCodes{}, err
	}
	return RecoveryCodes{replaceRecoveryCodes(c.Tx, c.Caller.ID)}, nil
}
