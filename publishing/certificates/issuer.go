package certificates

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/mholt/acmez/v3/acme"
	"go.uber.org/zap"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/api"
)

// StagingCA is Let's Encrypt's directory for trials. Nobody trusts its certificates.
const StagingCA = certmagic.LetsEncryptStagingCA

const (
	orderTimeout = 5 * time.Minute
	// The wait after an order doubles from firstRetry. That is about five orders
	// in the first quarter of an hour, and then few enough for any CA.
	firstRetry, lastRetry = 30 * time.Second, 6 * time.Hour
	rateLimitedRetry      = time.Hour
)

// Config says where certificates come from.
type Config struct {
	Store
	Ledger      *dns.Ledger
	CA          string         // an ACME directory's URL
	Roots       *x509.CertPool // that verify the directory, or nil for the system's
	Email       string         // optional
	Nameservers dns.Nameservers
}

// Issuer orders certificates for one term. Using it agrees to the CA's terms.
type Issuer struct {
	store Store
	term  *authority.Term
	acme  *certmagic.ACMEIssuer
	email string
	busy  locks // by name
}

// NewIssuer returns a term's issuer. Make one for each term.
func NewIssuer(config Config, term *authority.Term) (*Issuer, error) {
	if config.CA == "" || config.Nameservers == nil {
		return nil, errors.New("an issuer needs a CA and name servers") // certmagic would choose public ones
	}
	// Only certmagic's issuer is used. Its manager would store key and chain apart,
	// take a failed read for a missing certificate, and renew on any main.
	manager := &certmagic.Config{Storage: &storage{store: config.Store, term: term}, Logger: zap.NewNop(), DisableARI: true}
	return &Issuer{store: config.Store, term: term, email: config.Email, acme: certmagic.NewACMEIssuer(manager, certmagic.ACMEIssuer{
		CA: config.CA, TestCA: config.CA, TrustedRoots: config.Roots, Email: config.Email, Agreed: true, Logger: manager.Logger,
		DNS01Solver: solver{config.Ledger, config.DB, term, config.Nameservers},
	})}, nil
}

// BackoffError refuses an order that follows a failed or unfinished one too soon.
type BackoffError struct {
	NextOrder time.Time
	LastError string
}

func (e *BackoffError) Error() string {
	return fmt.Sprintf("the next order may be placed at %s, since the last one failed: %s", e.NextOrder.Format(time.RFC3339), e.LastError)
}

// Obtain returns the stored certificate, and orders one only if there surely is none.
func (i *Issuer) Obtain(ctx context.Context, name record.Name, others ...record.Name) (tls.Certificate, error) {
	return i.alone(ctx, name, func(ctx context.Context) (tls.Certificate, error) {
		if stored, err := i.store.Load(ctx, name); !errors.Is(err, ErrNone) {
			return stored, err
		}
		return i.order(ctx, name, others)
	})
}

// Renew orders a certificate with a new key. If that fails, the old one stays.
func (i *Issuer) Renew(ctx context.Context, name record.Name, others ...record.Name) (tls.Certificate, error) {
	return i.alone(ctx, name, func(ctx context.Context) (tls.Certificate, error) { return i.order(ctx, name, others) })
}

// alone runs fn within the term, and never beside another for the same name.
func (i *Issuer) alone(ctx context.Context, name record.Name, fn func(context.Context) (tls.Certificate, error)) (tls.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	defer context.AfterFunc(i.term.Context(), cancel)()
	if err := i.busy.Lock(ctx, string(name)); err != nil {
		return tls.Certificate{}, err
	}
	certificate, err := fn(ctx)
	return certificate, errors.Join(err, i.busy.Unlock(ctx, string(name)))
}

func (i *Issuer) order(ctx context.Context, name record.Name, others []record.Name) (tls.Certificate, error) {
	if err := i.term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error { return intend(ctx, tx, name) }); err != nil {
		return tls.Certificate{}, err
	}
	names := []string{string(name)}
	for _, other := range others {
		names = append(names, string(other))
	}
	chain, key, err := i.issue(ctx, names)
	var certificate tls.Certificate
	if err == nil {
		certificate, err = check(chain, key, names)
	}
	// The outcome is kept even if the caller has given up.
	if err != nil {
		return certificate, errors.Join(err, i.term.Write(i.term.Context(), func(_ context.Context, tx *authority.Tx) error {
			recordFailure(tx, name, err)
			return nil
		}))
	}
	return certificate, i.term.Write(i.term.Context(), func(_ context.Context, tx *authority.Tx) error {
		sealed, err := i.store.Keys.Seal(key, keyBinding(name))
		tx.Queue(`UPDATE certificates SET chain = $2, key = $3, not_after = $4, attempts = 0, next_order = now(), last_error = '' WHERE name = $1`,
			name, chain, sealed, certificate.Leaf.NotAfter)
		return err
	})
}

// intend stores an order as if it had failed, since a crash would leave no other trace.
func intend(ctx context.Context, tx *authority.Tx, name record.Name) error {
	_, err := authority.Value[string](ctx, tx, `INSERT INTO certificates AS c (name, order_id, attempts, next_order, last_error) VALUES ($1, $2, 1, now() + $3::interval, $5)
		ON CONFLICT (name) DO UPDATE SET order_id = $2, attempts = c.attempts + 1, last_error = $5, next_order = now() + least($3::interval * 2 ^ least(c.attempts, 20), $4::interval)
		WHERE c.next_order <= now() RETURNING order_id`, name, api.NewID(), firstRetry, lastRetry, unfinished)
	if errors.Is(err, authority.ErrNoRows) {
		backoff, err := authority.One[BackoffError](ctx, tx, `SELECT next_order, last_error FROM certificates WHERE name = $1`, name)
		if err != nil {
			return err
		}
		return &backoff
	}
	tx.Audit(authority.Entry{Actor: "certificate issuer", Action: "certificate.order", Subject: string(name)})
	return err
}

func recordFailure(tx *authority.Tx, name record.Name, err error) {
	var wait time.Duration
	if problem, ok := errors.AsType[acme.Problem](err); ok && problem.Status == http.StatusTooManyRequests {
		wait = rateLimitedRetry
	}
	tx.Queue(`UPDATE certificates SET last_error = $2, next_order = greatest(next_order, now() + $3::interval) WHERE name = $1`,
		name, authority.Storable(err.Error(), 1000), wait)
}

func (i *Issuer) issue(ctx context.Context, names []string) (chain, key []byte, err error) {
	if i.email != "" { // without one, this would borrow another issuer's
		if err := i.acme.PreCheck(ctx, names, false); err != nil {
			return nil, nil, err
		}
	}
	private, err := certmagic.StandardKeyGenerator{KeyType: certmagic.P256}.GenerateKey()
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: names}, private)
	if err != nil {
		return nil, nil, err
	}
	request, err := x509.ParseCertificateRequest(der)
	if err != nil {
		return nil, nil, err
	}
	issued, err := i.acme.Issue(ctx, request)
	// When a CA has lost the account, certmagic makes another but asks again with
	// the old one, and then says only this. No order has been placed.
	if err != nil && err.Error() == "no certificate chains" {
		issued, err = i.acme.Issue(ctx, request)
	}
	if err != nil {
		return nil, nil, err
	}
	key, err = certmagic.PEMEncodePrivateKey(private)
	return issued.Certificate, key, err
}

// check keeps a wrong certificate from replacing a good one.
func check(chain, key []byte, names []string) (tls.Certificate, error) {
	certificate, err := tls.X509KeyPair(chain, key)
	if err == nil && len(record.Without(names, certificate.Leaf.DNSNames)) > 0 {
		err = fmt.Errorf("it names %q", certificate.Leaf.DNSNames)
	}
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("the CA sent another certificate than was ordered: %w", err)
	}
	return certificate, nil
}
