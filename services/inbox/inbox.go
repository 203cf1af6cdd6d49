// Package inbox holds what needs a person: alerts to acknowledge, and approvals
// to allow or deny.
//
// An item stands for one cause, and is raised and cleared in the transaction
// that records the cause. While the cause lasts there is exactly one item for
// it, so raising is safe to repeat and an answered item does not come back.
//
//	open -> answered, by a person
//	open -> cleared, with its cause
//	open <-> snoozed, by a person and for a time; only an alert
package inbox

import (
	"context"
	"embed"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Migrations holds the table of items.
//
//go:embed *.sql
var Migrations embed.FS

const keepCleared = 30 * 24 * time.Hour

// Kind is a sort of cause, such as "machine.offline".
type Kind string

// Decision is a person's answer.
type Decision string

// An approval is allowed or denied. An alert is acknowledged.
const (
	Allow       Decision = "allow"
	Deny        Decision = "deny"
	Acknowledge Decision = "acknowledge"
)

// UnmarshalText reads a decision as it was typed.
func (d *Decision) UnmarshalText(text []byte) error {
	*d = Decision(api.NewName(string(text)))
	return nil
}

// Item is one alert or approval.
type Item struct {
	ID           string     `json:"id"`
	Kind         Kind       `json:"kind"`
	Subject      string     `json:"subject"`
	Message      string     `json:"message"`
	Detail       string     `json:"detail,omitempty"`
	Approval     bool       `json:"approval"`
	State        string     `json:"state" jsonschema:"enum=open,enum=snoozed,enum=answered,enum=cleared"`
	MayAnswer    bool       `json:"may_answer"` // the caller may, now
	RaisedAt     time.Time  `json:"raised_at"`
	SnoozedUntil *time.Time `json:"snoozed_until,omitempty"`
	Decision     Decision   `json:"decision,omitempty"`
	AnsweredBy   string     `json:"answered_by,omitempty"`
	AnsweredAt   *time.Time `json:"answered_at,omitempty"`
	ClearedAt    *time.Time `json:"cleared_at,omitempty"`

	PersonID  string `json:"-"`
	Requester string `json:"-"`
	MachineID string `json:"-"`
	Private   bool   `json:"-"`
	Key       string `json:"-"`
	Serial    int64  `json:"-"`
}

// Notice describes a cause. It must hold no secret.
type Notice struct {
	Key     string // the same for as long as the cause is, such as a machine's ID
	Subject string // what it is about, by the name that people use
	Message string // what happened, and what to do
	Detail  string // the whole of what is to be judged, if that is long

	// Owners see and answer everything, and viewers see it. An operator needs a reason.
	PersonID  string // whose work it is about: they may answer
	Requester string // who asked for it: they see it
	MachineID string // those who are granted this machine see it
	Private   bool   // hides it from viewers
}

// Alert raises an item to be acknowledged. If the cause has one, only its
// message changes.
func (k Kind) Alert(tx *authority.Tx, n Notice) { k.raise(tx, n, false) }

// Ask raises an item to be allowed or denied. If the cause has one, nothing
// changes: a person approves what they read.
func (k Kind) Ask(tx *authority.Tx, n Notice) { k.raise(tx, n, true) }

func (k Kind) raise(tx *authority.Tx, n Notice, approval bool) {
	tx.Queue(`INSERT INTO inbox (id, kind, key, subject, message, approval, person_id, detail, requester, machine_id, private)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (kind, key) WHERE cleared_at IS NULL DO UPDATE SET message = $5 WHERE NOT inbox.approval AND inbox.message <> $5`,
		api.NewID(), k, n.Key, n.Subject, n.Message, approval, n.PersonID, n.Detail, n.Requester, n.MachineID, n.Private)
}

// Clear ends the items of causes that are over. If one recurs, it gets a new item.
func (k Kind) Clear(tx *authority.Tx, keys ...string) {
	tx.Queue(`UPDATE inbox SET cleared_at = now() WHERE kind = $1 AND key = ANY($2) AND cleared_at IS NULL`, k, keys)
}

// Find returns the item of a cause that has not been cleared, or authority.ErrNoRows.
func (k Kind) Find(ctx context.Context, q authority.Querier, key string) (Item, error) {
	return authority.One[Item](ctx, q, `SELECT * FROM inbox WHERE kind = $1 AND key = $2 AND cleared_at IS NULL`, k, key)
}

// Standing returns the items whose causes have not been cleared, answered or not.
func (k Kind) Standing(ctx context.Context, q authority.Querier) ([]Item, error) {
	return authority.All[Item](ctx, q, `SELECT * FROM inbox WHERE kind = $1 AND cleared_at IS NULL`, k)
}

// Mirror makes the alerts of this kind exactly those given, for a cause that is
// found by looking. It writes only if they differ.
func (k Kind) Mirror(ctx context.Context, db *authority.DB, term *authority.Term, causes ...Notice) error {
	standing, err := k.Standing(ctx, db)
	news := map[string]Notice{}
	for _, n := range causes {
		news[n.Key] = n
	}
	var over []string
	for _, item := range standing {
		if n, lasts := news[item.Key]; !lasts {
			over = append(over, item.Key)
		} else if n.Message == item.Message {
			delete(news, item.Key)
		}
	}
	if err != nil || len(news)+len(over) == 0 {
		return err
	}
	return term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		for _, n := range news {
			k.Alert(tx, n)
		}
		k.Clear(tx, over...)
		return nil
	})
}

// Pruner forgets items 30 days after they were cleared.
func Pruner() authority.Worker {
	return authority.Worker{Name: "inbox", Every: time.Hour, Pass: func(ctx context.Context, term *authority.Term) error {
		return term.Prune(ctx, "inbox", `cleared_at < now() - $1::interval`, keepCleared)
	}}
}
