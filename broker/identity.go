package broker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/regent/regent/broker/link"
)

// ErrNotEnrolled is a broker that belongs to no cluster yet.
var ErrNotEnrolled = errors.New("this machine is not enrolled; pass --enroll with a token from `regent machine invite`")

// identity is saved as one value, so a key and its certificate change together.
// Current is kept until a leader names Next as the machine's key, so whichever
// of the two the mains believe in, the broker has it.
type identity struct {
	Current credential `json:"current"`
	Next    credential `json:"next,omitzero"`
	CA      []byte     `json:"ca,omitempty"`
}

// credential is a key, which is saved before anyone is asked to certify it.
type credential struct {
	Key         []byte `json:"key"`
	Certificate []byte `json:"certificate,omitempty"`
}

// Enroll makes the machine's key and has it certified. ask carries the request
// to the leader. After a crash, the same token still works.
func (b *Broker) Enroll(ask func(request []byte) (link.Grant, error)) error {
	id, err := b.store.changeIdentity(func(id *identity) error { return id.Current.ensureKey() })
	if err != nil {
		return err
	}
	request, err := id.Current.request()
	if err != nil {
		return err
	}
	grant, err := ask(request)
	if err != nil {
		return err
	}
	id.Current.Certificate, id.CA = grant.Certificate, grant.CA
	b.log.Info("enrolled", "machine", grant.Name)
	return b.store.db.Update(func(tx *bbolt.Tx) error {
		return errors.Join(put(tx, identityKey, id), put(tx, rosterKey, grant.Roster))
	})
}

// CA returns the CA of the cluster that the machine is in, or ErrNotEnrolled.
func (b *Broker) CA() (*x509.Certificate, error) {
	id, err := load[identity](b.store, identityKey)
	if err != nil {
		return nil, err
	} else if id.CA == nil {
		return nil, ErrNotEnrolled
	}
	return x509.ParseCertificate(id.CA)
}

func (s *store) changeIdentity(change func(*identity) error) (id identity, err error) {
	err = s.db.Update(func(tx *bbolt.Tx) error {
		if id, err = get[identity](tx, identityKey); err != nil {
			return err
		}
		return errors.Join(change(&id), put(tx, identityKey, id))
	})
	return id, err
}

// certified returns the credentials that have a certificate, newest first.
func (s *store) certified() (pairs []tls.Certificate, err error) {
	id, err := load[identity](s, identityKey)
	if err != nil {
		return nil, err
	}
	for _, c := range []credential{id.Next, id.Current} {
		if c.Certificate != nil {
			pair, err := c.pair()
			if err != nil {
				return nil, err
			}
			pairs = append(pairs, pair)
		}
	}
	return pairs, nil
}

func (c *credential) ensureKey() error {
	if c.Key != nil {
		return nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err == nil {
		c.Key, err = x509.MarshalECPrivateKey(key)
	}
	return err
}

func (c credential) request() ([]byte, error) {
	key, err := x509.ParseECPrivateKey(c.Key)
	if err != nil {
		return nil, err
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
}

// pair checks that the certificate is the key's. Its dates are for the mains to
// judge, as this machine's clock may be wrong.
func (c credential) pair() (tls.Certificate, error) {
	key, keyErr := x509.ParseECPrivateKey(c.Key)
	leaf, leafErr := x509.ParseCertificate(c.Certificate)
	if err := errors.Join(keyErr, leafErr); err != nil {
		return tls.Certificate{}, err
	} else if !key.PublicKey.Equal(leaf.PublicKey) {
		return tls.Certificate{}, errors.New("the certificate is not for this machine's key")
	}
	return tls.Certificate{Certificate: [][]byte{c.Certificate}, PrivateKey: key, Leaf: leaf}, nil
}

func keyID(pair tls.Certificate) string { return link.KeyID(pair.Leaf.RawSubjectPublicKeyInfo) }

// tlsTo trusts only m's own key. The CA alone would not do: a removed main has
// the CA's key.
func tlsTo(m link.Main, ca *x509.Certificate, shown ...tls.Certificate) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		ServerName:   link.ServerName,
		RootCAs:      roots,
		Certificates: shown,
		VerifyConnection: func(state tls.ConnectionState) error {
			if link.KeyID(state.PeerCertificates[0].RawSubjectPublicKeyInfo) != m.ID {
				return fmt.Errorf("%s answers with a key that is not main %s's", m.Address, m.Name)
			}
			return nil
		},
	}
}
