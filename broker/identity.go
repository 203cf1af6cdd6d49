package broker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/regent/regent/broker/link"
)

// ErrNotEnrolled is a broker that belongs to no cluster yet.
var ErrNotEnrolled = errors.New("this machine is not enrolled; pass --enroll with a token from `regent machine invite`")

// savedIdentity is one value, so a key and its certificate change together.
type savedIdentity struct {
	Key         []byte `json:"key"`
	Certificate []byte `json:"certificate,omitempty"`
	CA          []byte `json:"ca,omitempty"`
}

type identity struct {
	certificate tls.Certificate
	ca          *x509.Certificate
}

// Enroll makes the machine's key and has it certified. ask carries the request
// to the leader. The key is saved first, so that after a crash the same token
// still works.
func (b *Broker) Enroll(ask func(request []byte) (link.Grant, error)) error {
	saved, err := load[savedIdentity](b.store, identityKey)
	if err != nil {
		return err
	}
	if saved.Key == nil {
		if saved.Key, err = newKey(); err != nil {
			return err
		}
		if err := b.store.save(identityKey, saved); err != nil {
			return err
		}
	}
	key, err := x509.ParseECPrivateKey(saved.Key)
	if err != nil {
		return err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return err
	}
	grant, err := ask(request)
	if err != nil {
		return err
	}
	saved.Certificate, saved.CA = grant.Certificate, grant.CA
	b.log.Info("enrolled", "machine", grant.Name)
	return b.store.db.Update(func(tx *bbolt.Tx) error {
		return errors.Join(put(tx, identityKey, saved), put(tx, rosterKey, grant.Roster))
	})
}

// CA returns the CA of the cluster that the machine is in, or ErrNotEnrolled.
func (b *Broker) CA() (*x509.Certificate, error) {
	id, err := b.identity()
	return id.ca, err
}

func newKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return x509.MarshalECPrivateKey(key)
}

func (b *Broker) identity() (identity, error) {
	saved, err := load[savedIdentity](b.store, identityKey)
	if err != nil {
		return identity{}, err
	}
	if saved.Certificate == nil {
		return identity{}, ErrNotEnrolled
	}
	key, keyErr := x509.ParseECPrivateKey(saved.Key)
	ca, caErr := x509.ParseCertificate(saved.CA)
	return identity{tls.Certificate{Certificate: [][]byte{saved.Certificate}, PrivateKey: key}, ca}, errors.Join(keyErr, caErr)
}

// tlsTo trusts only m's own key. The CA alone would not do: a removed main has
// the CA's key.
func (id identity) tlsTo(m link.Main) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(id.ca)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		ServerName:   link.ServerName,
		RootCAs:      roots,
		Certificates: []tls.Certificate{id.certificate},
		VerifyConnection: func(state tls.ConnectionState) error {
			if sum := sha256.Sum256(state.PeerCertificates[0].RawSubjectPublicKeyInfo); hex.EncodeToString(sum[:16]) != m.ID {
				return fmt.Errorf("%s answers with a key that is not main %s's", m.Address, m.Name)
			}
			return nil
		},
	}
}
