// Package ledgertest gives a test a DNS ledger in its own process, on a real
// PostgreSQL and the real vault, beside the simulated providers.
package ledgertest

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/server"
	"github.com/regent/regent/qualify/dnssim"
	"github.com/regent/regent/qualify/solo"
	"github.com/regent/regent/services/vault"
)

// Bench is a main that leads, and runs no workers until it is told to.
type Bench struct {
	*solo.Main
	Sim       *dnssim.Simulator
	Providers *provider.Registry
	Ledger    *dns.Ledger
	Alerts    sync.Map // messages by subject
}

// Simulator starts one that ends with the test, and a registry that uses it.
func Simulator(t testing.TB) (*dnssim.Simulator, *provider.Registry) {
	t.Helper()
	sim, err := dnssim.Start()
	require.NoError(t, err)
	t.Cleanup(sim.Close)
	providers, err := provider.NewRegistry(sim.URL)
	require.NoError(t, err)
	return sim, providers
}

// Start returns a bench with no zones.
func Start(t testing.TB) *Bench {
	t.Helper()
	b := &Bench{}
	b.Sim, b.Providers = Simulator(t)
	schema, err := server.Schema()
	require.NoError(t, err)
	b.Main, err = solo.Open(filepath.Join(t.TempDir(), "main"), postgrestest.URL(t), schema, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	b.Restart()
	b.Run()
	return b
}

// Restart replaces the ledger with one that remembers nothing.
func (b *Bench) Restart() {
	b.Ledger = dns.New(dns.Config{DB: b.DB, Keys: b.Keys, Vault: vault.Credentials{Keys: b.Keys}, Providers: b.Providers, Alert: func(_ *authority.Tx, subject, message string) {
		b.Alerts.Store(subject, message)
	}})
}

// Must runs fn in a transaction that has to commit.
func (b *Bench) Must(t testing.TB, fn func(context.Context, *authority.Tx) error) {
	t.Helper()
	require.NoError(t, b.Write(t.Context(), fn))
}

// Exec runs one statement through the fence, and so behind the ledger's back.
func (b *Bench) Exec(t testing.TB, sql string, args ...any) {
	t.Helper()
	b.Must(t, func(_ context.Context, tx *authority.Tx) error {
		tx.Queue(sql, args...)
		return nil
	})
}

// Leading returns the present term.
func (b *Bench) Leading(t testing.TB) *authority.Term {
	t.Helper()
	term, err := b.Term(t.Context())
	require.NoError(t, err)
	return term
}

// AddZone gives the ledger a zone that its provider has.
func (b *Bench) AddZone(t testing.TB, zone record.Name, kind provider.Kind, settings provider.Settings) {
	t.Helper()
	b.Must(t, func(ctx context.Context, tx *authority.Tx) error {
		_, err := b.Ledger.AddZone(ctx, tx, zone, dns.Account{Provider: kind, Settings: settings}, false)
		return err
	})
}

// Want stores a wish as a person would.
func (b *Bench) Want(t testing.TB, name record.Name, kind record.Type, values ...string) dns.Key {
	t.Helper()
	b.Must(t, func(ctx context.Context, tx *authority.Tx) error {
		_, err := b.Ledger.Want(ctx, tx, dns.Wish{Name: name, Type: kind, Values: values, Holder: dns.Manual})
		return err
	})
	return dns.KeyOf(name, kind, values...)
}
