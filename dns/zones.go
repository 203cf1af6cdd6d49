package dns

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/api"
)

// checkTimeout leaves a request's transaction time to commit.
const checkTimeout = 7 * time.Second

// Zone is a DNS zone and the provider that serves it.
type Zone struct {
	Name        record.Name       `json:"name"`
	Provider    provider.Kind     `json:"provider"`
	Settings    provider.Settings `json:"settings"` // those that are not secret
	ScannedAt   *time.Time        `json:"scanned_at,omitempty"`
	NextScan    time.Time         `json:"next_scan"`
	PausedUntil *time.Time        `json:"paused_until,omitempty"`
	LastError   string            `json:"last_error,omitempty"`

	Revision string `json:"-"`
	Failures int    `json:"-"`
}

func (z Zone) subject() string { return "zone " + string(z.Name) }

// Account is how a zone is reached. All of it rests in the vault, so that no
// edit of a row can send the credentials elsewhere.
type Account struct {
	Provider provider.Kind     `json:"provider"`
	Settings provider.Settings `json:"settings"`
}

func vaultName(zone record.Name) string { return "dns/" + string(zone) }

// AddZone stores a zone once its provider has shown it. With replace, it may
// be one that is there already. Call it before tx's first query.
func (l *Ledger) AddZone(ctx context.Context, tx *authority.Tx, name record.Name, account Account, replace bool) (Zone, error) {
	client, err := l.config.Providers.Open(account.Provider, name, account.Settings)
	if err != nil {
		return Zone{}, api.Invalid("%s", err)
	}
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := client.Check(checking); err != nil {
		return Zone{}, err
	}
	account.Settings, _ = account.Provider.Parse(account.Settings) // as Open did
	plain, err := json.Marshal(account)
	if err == nil {
		err = l.config.Vault.Put(tx, vaultName(name), plain)
	}
	if err != nil {
		return Zone{}, err
	}
	zone, err := authority.One[Zone](ctx, tx, `INSERT INTO dns_zones (name, provider, settings, revision, next_scan) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (name) DO UPDATE SET provider = $2, settings = $3, revision = $4, last_error = '', failures = 0 WHERE $6 RETURNING *`,
		name, account.Provider, account.Provider.Public(account.Settings), api.NewID(), now().Add(scanEvery), replace)
	if replace {
		l.lookAgain(tx, name)
	}
	return zone, api.IfMissing(err, api.Conflict("the zone %s has a provider; to change it or its credentials, use --replace", name))
}

// lookAgain ends a zone's backing off, once its provider is known to answer.
func (l *Ledger) lookAgain(tx *authority.Tx, zone record.Name) {
	tx.Queue(`UPDATE dns_zones SET next_scan = $2, last_error = '' WHERE name = $1`, zone, now())
	tx.Queue(`UPDATE dns_records SET next_attempt = $2, failure = '', last_error = '' WHERE zone = $1 AND failure <> ''`, zone, now())
	tx.Wake(l.wakeScan.Ring)
	tx.Wake(l.wakePublish.Ring)
}

// ZoneOf returns the longest zone that a name is in.
func (l *Ledger) ZoneOf(ctx context.Context, q authority.Querier, name record.Name) (record.Name, error) {
	zone, err := authority.Value[record.Name](ctx, q, `SELECT name FROM dns_zones WHERE name = ANY($1) ORDER BY length(name) DESC LIMIT 1`, name.Zones())
	return zone, api.IfMissing(err, api.Invalid("%s is in none of Regent's zones; `regent dns providers` lists them, and `regent dns add` adds one", name))
}

func (l *Ledger) zone(ctx context.Context, name record.Name) (Zone, error) {
	zone, err := authority.One[Zone](ctx, l.config.DB, `SELECT * FROM dns_zones WHERE name = $1`, name)
	return zone, api.IfMissing(err, noZone(string(name)))
}

func noZone(name string) *api.Problem {
	return api.NotFound("no zone is named %.80q; `regent dns providers` lists them", name)
}

type openClient struct {
	revision string
	client   *provider.Client
}

// client returns a zone's client, unless its provider has asked for a pause.
func (l *Ledger) client(ctx context.Context, zone Zone) (*provider.Client, error) {
	if zone.PausedUntil != nil && zone.PausedUntil.After(now()) {
		return nil, &provider.Error{Category: provider.Throttled, RetryAfter: time.Until(*zone.PausedUntil)}
	}
	if open, ok := l.clients.Load(zone.Name); ok && open.(openClient).revision == zone.Revision {
		return open.(openClient).client, nil
	}
	plain, err := l.config.Vault.Get(ctx, l.config.DB, vaultName(zone.Name))
	if errors.Is(err, authority.ErrNoRows) {
		return nil, &provider.Error{Category: provider.Denied}
	} else if err != nil {
		return nil, err
	}
	var account Account
	if err := json.Unmarshal(plain, &account); err != nil {
		return nil, err
	}
	client, err := l.config.Providers.Open(account.Provider, zone.Name, account.Settings)
	if err == nil {
		l.clients.Store(zone.Name, openClient{zone.Revision, client})
	}
	return client, err
}

// LookUp returns a name's zone, and what its provider has there now.
func (l *Ledger) LookUp(ctx context.Context, name record.Name) (record.Name, []record.Set, error) {
	zoneName, err := l.ZoneOf(ctx, l.config.DB, name)
	if err != nil {
		return "", nil, err
	}
	zone, err := l.zone(ctx, zoneName)
	if err != nil {
		return "", nil, err
	}
	client, err := l.client(ctx, zone)
	if err != nil {
		return "", nil, err
	}
	sets, err := client.LookUp(ctx, name)
	return zoneName, sets, err
}
