package signin

import (
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

// A passkey's challenge is its expiry, a nonce and a stamp on both. So any main
// makes one without a write, and only an answered one takes up a row.
const (
	challengeLife = 5 * time.Minute
	stampedLength = 8 + 16
)

var errChallenge = api.Unauthorized("the passkey's challenge is used or has expired; try again")

func (s *Service) newChallenge(purpose string) []byte {
	stamped := make([]byte, stampedLength)
	rand.Read(stamped)
	binary.BigEndian.PutUint64(stamped, uint64(time.Now().Add(challengeLife).Unix()))
	return s.stampChallenge(purpose, stamped)
}

func (s *Service) stampChallenge(purpose string, stamped []byte) []byte {
	return slices.Concat(stamped, s.people.Keys.Stamp("challenge "+purpose+" "+string(stamped)))
}

// spend makes tx fail unless it is the first to use the challenge.
func (s *Service) spend(tx *authority.Tx, purpose, encoded string) error {
	challenge, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || len(challenge) < stampedLength || !hmac.Equal(challenge, s.stampChallenge(purpose, challenge[:stampedLength])) {
		return errChallenge
	}
	expires := time.Unix(int64(binary.BigEndian.Uint64(challenge)), 0)
	if time.Now().After(expires) {
		return errChallenge
	}
	tx.Refuse("spent_challenges_pkey", errChallenge)
	// The row outlives the challenge by more than any two clocks should differ.
	tx.Queue(`INSERT INTO spent_challenges (hash, expires_at) VALUES ($1, $2)`, people.Hash(string(challenge)), expires.Add(24*time.Hour))
	return nil
}
