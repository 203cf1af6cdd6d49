// Package dns publishes records, and never changes one that it cannot prove is
// its own.
//
// The proof is a ledger row, stamped with a key that PostgreSQL never sees,
// whose values are exactly those that the provider shows. Callers only state
// what they want. The leader then commits its intent, calls the provider outside
// any transaction, reads the name back and commits what it saw:
//
//	pending -> uncertain -> synced, or gone
//	any     -> foreign or drift, while the name holds something else
//
// A write that is not seen to land holds its name for a while. Its values are
// then remembered for a day, so that the next scan knows them for Regent's own
// if a deposed leader's request lands late.
//
// decide, in plan.go, makes every decision, and does no I/O.
package dns

import (
	"context"
	"embed"
	"fmt"
	"sync"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
)

// Migrations holds the tables of zones and records.
//
//go:embed *.sql
var Migrations embed.FS

// Vault keeps providers' credentials.
type Vault interface {
	Put(tx *authority.Tx, name string, value []byte) error
	Get(ctx context.Context, q authority.Querier, name string) ([]byte, error)
	Delete(tx *authority.Tx, name string)
}

// AlertKind is what the inbox calls the ledger's alerts.
const AlertKind = "dns.trouble"

// Config is what a ledger stands on.
type Config struct {
	DB        *authority.DB
	Keys      *cluster.Keyring
	Vault     Vault
	Providers *provider.Registry
	// Alert tells people what is wrong with subject, or with no message, that
	// nothing is any longer.
	Alert func(tx *authority.Tx, subject, message string)
}

// Ledger is the records that Regent wants or owns, in all zones.
type Ledger struct {
	config                Config
	clients               sync.Map // of openClient by zone
	wakePublish, wakeScan authority.Bell
	changed               cluster.Signal
}

// New returns a ledger, which changes nothing until its workers run.
func New(config Config) *Ledger {
	return &Ledger{config: config, wakePublish: authority.NewBell(), wakeScan: authority.NewBell()}
}

// State is how far a record has got.
type State string

// The states of a record.
const (
	Pending   State = "pending"   // a change is due
	Uncertain State = "uncertain" // a write has begun, and has not been seen to land
	Synced    State = "synced"
	Deleted   State = "deleted"  // and remembered, since a write may yet land
	Foreign   State = "foreign"  // someone else's record is in the way
	Drift     State = "drift"    // someone has edited Regent's record
	Unproven  State = "unproven" // no main of this cluster wrote the row
)

// Blocked reports whether the record waits for a person.
func (s State) Blocked() bool { return s == Foreign || s == Drift || s == Unproven }

// Key names a record: a whole A, AAAA or CNAME set, or one value of a TXT set.
type Key struct {
	Name record.Name `json:"name"`
	Type record.Type `json:"type"`
	Text string      `json:"text,omitempty"`
}

// KeyOf returns the key of the record with these canonical values.
func KeyOf(name record.Name, t record.Type, values ...string) Key {
	if t == record.TXT && len(values) > 0 {
		return Key{name, t, values[0]}
	}
	return Key{Name: name, Type: t}
}

func (k Key) String() string {
	if k.Type == record.TXT {
		return fmt.Sprintf("%s TXT %q", k.Name, k.Text)
	}
	return fmt.Sprintf("%s %s", k.Name, k.Type)
}

// Record is one row of the ledger.
type Record struct {
	Key
	Zone        record.Name       `json:"zone"`
	Holder      string            `json:"holder"`
	TTL         int               `json:"ttl"`
	Wanted      []string          `json:"wanted"`
	Held        []string          `json:"held"`
	Seen        []string          `json:"seen"`
	State       State             `json:"state" jsonschema:"enum=pending,enum=uncertain,enum=synced,enum=deleted,enum=foreign,enum=drift,enum=unproven"`
	Failure     provider.Category `json:"failure,omitempty"`
	LastError   string            `json:"last_error,omitempty"`
	NextAttempt *time.Time        `json:"next_attempt,omitempty"`

	Term       string     `json:"-"`
	WantedAt   time.Time  `json:"-"`
	Sent       []string   `json:"-"`
	SentAt     *time.Time `json:"-"`
	MayAppear  []string   `json:"-"`
	MayVanish  []string   `json:"-"`
	DoubtUntil *time.Time `json:"-"`
	Attempts   int        `json:"-"`
	Stamp      []byte     `json:"-"`
}
