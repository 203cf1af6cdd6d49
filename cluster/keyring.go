package cluster

import (
	"crypto"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/chacha20poly1305"
)

// secrets is a keyring as it rests in the data folder and travels to a peer.
type secrets struct {
	CACertificate []byte      `json:"ca_certificate"`
	CAKey         []byte      `json:"ca_key"`
	StampKey      []byte      `json:"stamp_key"`
	MasterKeys    []masterKey `json:"master_keys"` // only ever added to
}

type masterKey []byte

func newMasterKey() masterKey { return randomBytes(chacha20poly1305.KeySize) }

// id is a fingerprint, so a wrong or damaged key cannot pass for the right one,
// and two leaders cannot give one name to different keys.
func (m masterKey) id() string {
	sum := sha256.Sum256(slices.Concat([]byte("regent master key "), m))
	return hex.EncodeToString(sum[:keyIDSize])
}

// Keyring holds the keys that all mains share and PostgreSQL never sees.
type Keyring struct {
	ca       *x509.Certificate
	caKey    crypto.Signer
	stampKey []byte

	grew Signal

	mu      sync.RWMutex
	secrets secrets
	held    map[string]masterKey // by ID
	digest  string               // of held; equal on mains that hold the same keys
	used    []string             // the IDs that Raft has put in use; the last one seals
}

func newSecrets() (secrets, error) {
	certificate, key, err := newCA()
	return secrets{certificate, key, randomBytes(sha256.Size), []masterKey{newMasterKey()}}, err
}

func newKeyring(s secrets) (*Keyring, error) {
	ca, err := x509.ParseCertificate(s.CACertificate)
	if err != nil {
		return nil, fmt.Errorf("read the CA certificate: %w", err)
	}
	caKey, err := x509.ParseECPrivateKey(s.CAKey)
	if err != nil {
		return nil, fmt.Errorf("read the CA key: %w", err)
	}
	if !caKey.PublicKey.Equal(ca.PublicKey) {
		return nil, errors.New("the CA key in " + keyringFile + " is not the CA's; copy the file from another main")
	}
	k := &Keyring{ca: ca, caKey: caKey, stampKey: s.StampKey}
	k.hold(s)
	return k, nil
}

func (k *Keyring) hold(s secrets) {
	held := map[string]masterKey{}
	for _, key := range s.MasterKeys {
		held[key.id()] = key
	}
	digest := KeyID([]byte(strings.Join(slices.Sorted(maps.Keys(held)), "")))
	defer k.grew.Notify()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.secrets, k.held, k.digest = s, held, digest
}

func (k *Keyring) use(ids []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.used = ids
}

func (k *Keyring) contents() (s secrets, digest string) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.secrets, k.digest
}

func (k *Keyring) find(id string) masterKey {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.held[id]
}

// Current returns the ID of the master key that seals. It is empty until this
// main has heard from a leader.
func (k *Keyring) Current() string {
	k.mu.RLock()
	defer k.mu.RUnlock()
	if len(k.used) == 0 {
		return ""
	}
	return k.used[len(k.used)-1]
}

// lacking says which of the cluster's keys this main does not hold, if any.
func (k *Keyring) lacking() string {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, id := range k.used {
		if k.held[id] == nil {
			return "it lacks master key " + id + " and will not lead; start a main that has it, or put back the " + keyringFile + " that this cluster made"
		}
	}
	return ""
}

// Stamp returns a tag for text that only this cluster's mains can compute.
func (k *Keyring) Stamp(text string) []byte {
	mac := hmac.New(sha256.New, k.stampKey)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
