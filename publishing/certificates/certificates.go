// Package certificates orders certificates through certmagic, proves names by
// DNS-01 through the ledger, and keeps the results under the fence.
//
// Any main can load a certificate; only a term can order one. An order is
// committed before it is placed, together with the time before which no leader
// may place another, so backing off survives a failover. A key is sealed, and is
// committed with its chain or not at all.
//
// Nothing here has a default that leaves the machine: the CA and the way to the
// name servers are always given.
package certificates

import (
	"context"
	"crypto/tls"
	"embed"
	"errors"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns/record"
)

// Migrations holds the tables of certificates and ACME accounts.
//
//go:embed *.sql
var Migrations embed.FS

// ErrNone means that no order for a name has succeeded. A failure to read is
// never this.
var ErrNone = errors.New("no certificate is stored for this name")

// Store is the certificates that the cluster has.
type Store struct {
	DB   *authority.DB
	Keys *cluster.Keyring
}

// Load returns the certificate whose first name is name.
func (s Store) Load(ctx context.Context, name record.Name) (tls.Certificate, error) {
	row, err := authority.One[struct{ Chain, Key []byte }](ctx, s.DB, `SELECT chain, key FROM certificates WHERE name = $1 AND chain IS NOT NULL`, name)
	if errors.Is(err, authority.ErrNoRows) {
		return tls.Certificate{}, ErrNone
	} else if err != nil {
		return tls.Certificate{}, err
	}
	key, err := s.Keys.Open(row.Key, keyBinding(name))
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(row.Chain, key)
}

func keyBinding(name record.Name) string { return "certificates.key " + string(name) }
