package dnstrial

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/qualify/solo"
)

const holder = "trial"

// keeper is a cluster of one and its ledger.
type keeper struct {
	*solo.Main
	ledger *dns.Ledger
}

func newKeeper(dir, databaseURL string, schema authority.Schema, providers *provider.Registry, log *slog.Logger) (*keeper, error) {
	main, err := solo.Open(dir, databaseURL, schema, log)
	if err != nil {
		return nil, err
	}
	ledger := dns.New(dns.Config{DB: main.DB, Keys: main.Keys, Vault: &memoryVault{}, Providers: providers, Alert: func(_ *authority.Tx, subject, message string) {
		if message != "" {
			log.Warn(message, "about", subject)
		}
	}})
	main.Run(ledger.Publisher()) // a scan could put back what a stage should find missing
	return &keeper{main, ledger}, nil
}

func (k *keeper) addZone(ctx context.Context, zone record.Name, account dns.Account) error {
	return k.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		_, err := k.ledger.AddZone(ctx, tx, zone, account, true)
		return err
	})
}

// publish returns once the provider has the record.
func (k *keeper) publish(ctx context.Context, name record.Name, t record.Type, value string) (r dns.Record, err error) {
	err = k.Write(ctx, func(ctx context.Context, tx *authority.Tx) (err error) {
		r, err = k.ledger.Want(ctx, tx, dns.Wish{Name: name, Type: t, Values: []string{value}, Holder: holder})
		return err
	})
	if err != nil {
		return r, err
	}
	return r, k.ledger.Await(ctx, r.Key)
}

// scan finds what has landed, or been mended, since the ledger last looked.
func (k *keeper) scan(ctx context.Context, zone record.Name) error {
	term, err := k.Term(ctx)
	if err != nil {
		return err
	}
	return k.ledger.Scan(ctx, term, zone)
}

// withdraw returns once the provider has nothing of the record's.
func (k *keeper) withdraw(ctx context.Context, r dns.Record) error {
	if err := k.unwant(ctx, r); err != nil {
		return err
	}
	return k.ledger.Await(ctx, r.Key)
}

func (k *keeper) unwant(ctx context.Context, r dns.Record) error {
	return k.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		if _, err := k.ledger.Withdraw(ctx, tx, r.Key, r.Holder); !errors.Is(err, authority.ErrNoRows) {
			return err
		}
		return nil
	})
}

// memoryVault keeps credentials off the disk, so the folder can be shown to others.
type memoryVault struct{ values sync.Map }

func (v *memoryVault) Put(_ *authority.Tx, name string, value []byte) error {
	v.values.Store(name, value)
	return nil
}

func (v *memoryVault) Get(_ context.Context, _ authority.Querier, name string) ([]byte, error) {
	if value, ok := v.values.Load(name); ok {
		return value.([]byte), nil
	}
	return nil, authority.ErrNoRows
}

func (v *memoryVault) Delete(_ *authority.Tx, name string) { v.values.Delete(name) }
