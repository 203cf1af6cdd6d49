package cluster

import (
	"crypto"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"

	"golang.org/x/crypto/chacha20poly1305"
)

// sealFormat is the first byte of every sealed value.
const sealFormat = 1

// secrets is a keyring as it rests in the data folder and travels to a peer.
type secrets struct {
	CACertificate []byte `json:"ca_certificate"`
	CAKey         []byte `json:"ca_key"`
	SealKey       []byte `json:"seal_key"`
	StampKey      []byte `json:"stamp_key"`
}

// Keyring holds the keys that all mains share and PostgreSQL never sees.
type Keyring struct {
	secrets secrets
	ca      *x509.Certificate
	caKey   crypto.Signer
}

func newSecrets() (secrets, error) {
	certificate, key, err := newCA()
	return secrets{certificate, key, randomBytes(chacha20poly1305.KeySize), randomBytes(sha256.Size)}, err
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
	return &Keyring{secrets: s, ca: ca, caKey: caKey}, nil
}

// Seal encrypts a value for storage. It opens only with the same binding,
// which should name the row that holds it.
func (k *Keyring) Seal(plain []byte, binding string) ([]byte, error) {
	aead, err := chacha20poly1305.NewX(k.secrets.SealKey)
	if err != nil {
		return nil, err
	}
	nonce := randomBytes(aead.NonceSize())
	return aead.Seal(append([]byte{sealFormat}, nonce...), nonce, plain, []byte(binding)), nil
}

// Open reverses Seal.
func (k *Keyring) Open(sealed []byte, binding string) ([]byte, error) {
	aead, err := chacha20poly1305.NewX(k.secrets.SealKey)
	if err != nil {
		return nil, err
	}
	body := 1 + aead.NonceSize()
	if len(sealed) < body || sealed[0] != sealFormat {
		return nil, errors.New("the sealed value has an unknown format")
	}
	return aead.Open(nil, sealed[1:body], sealed[body:], []byte(binding))
}

// Stamp returns a tag for text that only this cluster's mains can compute.
func (k *Keyring) Stamp(text string) []byte {
	mac := hmac.New(sha256.New, k.secrets.StampKey)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
