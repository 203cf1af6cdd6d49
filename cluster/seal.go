package cluster

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/chacha20poly1305"
)

// A sealed value is encrypted under a key of its own, which its envelope holds
// under a master key. So a rotation replaces envelopes alone, and need not know
// a value's binding or read its body.
//
//	format | master key's ID | nonce | the value's key, encrypted | body
//	------ label -----------
//	------ envelope ----------------------------------------------
const (
	sealFormat = 1
	keyIDSize  = 8
	// LabelSize is how many bytes of a sealed value name its master key.
	LabelSize = 1 + keyIDSize
	nonceEnd  = LabelSize + chacha20poly1305.NonceSizeX
	// EnvelopeSize is how many bytes of a sealed value Reseal replaces.
	EnvelopeSize = nonceEnd + chacha20poly1305.KeySize + chacha20poly1305.Overhead
	// SealOverhead is how much longer a value is once sealed.
	SealOverhead = EnvelopeSize + chacha20poly1305.Overhead
)

// bodyNonce can be constant, because a value's key encrypts only once.
var bodyNonce [chacha20poly1305.NonceSize]byte

// Seal encrypts a value for storage. It opens only with the same binding,
// which should name the row that holds it.
//
// Seal inside the write that stores the result, and store it whole in a bytea
// column. A rotation then finds it there without being told.
func (k *Keyring) Seal(plain []byte, binding string) ([]byte, error) {
	key := randomBytes(chacha20poly1305.KeySize)
	envelope, err := k.wrap(key)
	if err != nil {
		return nil, err
	}
	aead, err := chacha20poly1305.New(key)
	if err != nil {
		return nil, err
	}
	return aead.Seal(envelope, bodyNonce[:], plain, []byte(binding)), nil
}

// Open reverses Seal.
func (k *Keyring) Open(sealed []byte, binding string) ([]byte, error) {
	key, err := k.unwrap(sealed)
	if err != nil {
		return nil, err
	}
	aead, err := chacha20poly1305.New(key)
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, bodyNonce[:], sealed[EnvelopeSize:], []byte(binding))
}

// Reseal returns the envelope that puts a value under the current master key.
func (k *Keyring) Reseal(envelope []byte) ([]byte, error) {
	key, err := k.unwrap(envelope)
	if err != nil {
		return nil, err
	}
	return k.wrap(key)
}

// Outdated returns the labels of values that an earlier master key sealed.
func (k *Keyring) Outdated() (labels [][]byte) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, id := range k.used[:max(len(k.used)-1, 0)] {
		labels = append(labels, label(id))
	}
	return labels
}

func label(id string) []byte {
	label, _ := hex.AppendDecode([]byte{sealFormat}, []byte(id)) // an ID is hex
	return label
}

func (k *Keyring) wrap(key []byte) ([]byte, error) {
	id := k.Current()
	aead, err := chacha20poly1305.NewX(k.find(id))
	if err != nil {
		return nil, errors.New("this main does not have the current master key")
	}
	label, nonce := label(id), randomBytes(aead.NonceSize())
	return aead.Seal(slices.Concat(label, nonce), nonce, key, label), nil
}

func (k *Keyring) unwrap(sealed []byte) ([]byte, error) {
	if len(sealed) < EnvelopeSize || sealed[0] != sealFormat {
		return nil, errors.New("the sealed value has an unknown format")
	}
	id := hex.EncodeToString(sealed[1:LabelSize])
	aead, err := chacha20poly1305.NewX(k.await(id))
	if err != nil {
		return nil, fmt.Errorf("this main lacks master key %s", id)
	}
	return aead.Open(nil, sealed[LabelSize:nonceEnd], sealed[nonceEnd:EnvelopeSize], sealed[:LabelSize])
}

// await gives a member that was not in a new key's majority time to fetch it.
func (k *Keyring) await(id string) masterKey {
	if key := k.find(id); key != nil {
		return key
	}
	for timeout := time.After(peerTimeout); ; {
		grew := k.grew.Changed()
		if key := k.find(id); key != nil {
			return key
		}
		select {
		case <-grew:
		case <-timeout:
			return nil
		}
	}
}
