package link

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// The routes that a broker calls beside its links.
const (
	// SelfPath answers a machine's certificate, which so counts as used.
	SelfPath = "/api/v1/link/self"
	// ReturnsPath is where a machine whose certificate has expired asks to return.
	ReturnsPath = "/api/v1/returns"
)

// The two halves of a renewal. Both are safe to repeat.
var (
	// NextKey returns a certificate request for the key that is to follow the
	// one with the given ID. It is the same key until that one is superseded.
	NextKey = Command[string, []byte]{"next-key"}
	// Certify hands over that key's certificate, and returns once it is on disk.
	Certify = Command[[]byte, struct{}]{"certify"}
)

// ReturnState is how far an expired machine has come.
type ReturnState string

// A machine asks once, and then waits for an owner.
const (
	Unasked ReturnState = "unasked"
	Waiting ReturnState = "waiting"
	Denied  ReturnState = "denied"
	Allowed ReturnState = "allowed"
)

// ReturnRequest proves that it comes from the holder of an expired key.
type ReturnRequest struct {
	Request []byte `json:"request" validate:"required,max=4096"` // a DER certificate request
}

// Return is the answer. A request that is allowed gets a certificate for its key.
type Return struct {
	State       ReturnState `json:"state" jsonschema:"enum=unasked,enum=waiting,enum=denied,enum=allowed"`
	Certificate []byte      `json:"certificate,omitempty"`
}

// KeyID names a key by the fingerprint of its DER-encoded public half.
func KeyID(publicKeyInfo []byte) string {
	sum := sha256.Sum256(publicKeyInfo)
	return hex.EncodeToString(sum[:16])
}

// Redial paces a broker's calls to one main. A main that is back can be elected
// at any moment, so it is not left waiting long. The jitter spreads a fleet.
func Redial() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 1.5, RandomizationFactor: 0.5, MaxInterval: time.Second}
}
