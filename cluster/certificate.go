package cluster

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"net"
	"slices"
	"sync"
	"time"
)

// InternalName is the TLS server name that peers and brokers ask for. It makes
// a main request their certificate, which it never asks of a browser.
const InternalName = "regent.internal"

const (
	caLife = 100 * 365 * 24 * time.Hour
	// certificateLife is how long a main's or machine's certificate lasts.
	certificateLife = 30 * 24 * time.Hour
	// RenewBefore is how much of that life is left when it is renewed.
	RenewBefore = 10 * 24 * time.Hour
	// backdate lets a computer whose clock is behind use a new certificate.
	backdate = time.Hour
)

// Role is what a certificate's holder is to the cluster.
type Role string

// The roles that the CA certifies.
const (
	RoleMain    Role = "main"
	RoleMachine Role = "machine"
)

// KeyID names a key by the fingerprint of its DER-encoded public half.
func KeyID(publicKeyInfo []byte) string {
	sum := sha256.Sum256(publicKeyInfo)
	return hex.EncodeToString(sum[:16])
}

// Holder returns the key ID of the other end of a TLS connection, if the CA
// has certified it for role.
func Holder(conn *tls.ConnectionState, role Role) (string, bool) {
	if conn == nil || len(conn.VerifiedChains) == 0 {
		return "", false
	}
	leaf := conn.VerifiedChains[0][0]
	return KeyID(leaf.RawSubjectPublicKeyInfo), slices.Contains(leaf.Subject.OrganizationalUnit, string(role))
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

func newCA() (certificate, key []byte, err error) {
	signer, err := newKey()
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Regent CA " + rand.Text()[:8]},
		NotBefore:             time.Now().Add(-backdate),
		NotAfter:              time.Now().Add(caLife),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		MaxPathLenZero:        true,
		BasicConstraintsValid: true,
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalECPrivateKey(signer)
	return certificate, key, err
}

// CA returns the certificate that all others chain to.
func (k *Keyring) CA() *x509.Certificate { return k.ca }

// PEM encodes a certificate for a file.
func PEM(certificate []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
}

// Issue certifies key for role. Without hosts, the certificate is client-only.
func (k *Keyring) Issue(role Role, key crypto.PublicKey, hosts ...string) ([]byte, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Regent " + string(role), OrganizationalUnit: []string{string(role)}},
		NotBefore:   time.Now().Add(-backdate),
		NotAfter:    time.Now().Add(certificateLife),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if len(hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return x509.CreateCertificate(rand.Reader, template, k.ca, key, k.caKey)
}

// ownCertificate is a main's certificate. The main signs it itself when first
// needed and again when due, so renewal needs no leader and no disk, and a
// main that was off for a year comes back with a valid one.
type ownCertificate struct {
	keys  *Keyring
	key   crypto.Signer
	hosts []string

	mu      sync.Mutex
	current *tls.Certificate
}

// servingCertificate is for a main that answers at host, and on its own computer.
func servingCertificate(keys *Keyring, key crypto.Signer, host string) *ownCertificate {
	return &ownCertificate{keys: keys, key: key, hosts: []string{host, InternalName, "localhost", "127.0.0.1", "::1"}}
}

func (o *ownCertificate) get() (*tls.Certificate, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if now := time.Now(); o.current != nil && now.After(o.current.Leaf.NotBefore) && o.current.Leaf.NotAfter.Sub(now) > RenewBefore {
		return o.current, nil
	}
	der, err := o.keys.Issue(RoleMain, o.key.Public(), o.hosts...)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	// The chain includes the CA for newcomers, who know only its fingerprint.
	o.current = &tls.Certificate{Certificate: [][]byte{der, o.keys.ca.Raw}, PrivateKey: o.key, Leaf: leaf}
	return o.current, nil
}

// clientTLS shows certificate to a main that ca has certified.
func clientTLS(ca *x509.Certificate, certificate func() (*tls.Certificate, error)) *tls.Config {
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		ServerName:           InternalName,
		RootCAs:              poolOf(ca),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate() },
	}
}

func poolOf(ca *x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca)
	return pool
}
