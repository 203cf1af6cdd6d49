package dns

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/record"
)

const unprovenAdvice = "this cluster did not write this ledger row, so it proves nothing; release it, or adopt the record"

// stamp covers all that a row claims. The first word is the format's version.
func (l *Ledger) stamp(r Record) []byte {
	return l.config.Keys.Stamp(fmt.Sprintf("dns/1 %q %d %t %q",
		[]string{string(r.Zone), string(r.Name), string(r.Type), r.Text, r.Holder, r.Term}, r.TTL, r.SentAt != nil,
		[][]string{r.Wanted, r.Held, r.Sent, r.MayAppear, r.MayVanish}))
}

// read is the only way in for rows, so none is believed without its stamp.
func (l *Ledger) read(ctx context.Context, q authority.Querier, where string, args ...any) ([]Record, error) {
	records, err := authority.All[Record](ctx, q, `SELECT * FROM dns_records WHERE `+where, args...)
	for i, r := range records {
		if !hmac.Equal(r.Stamp, l.stamp(r)) {
			records[i].State, records[i].LastError = Unproven, unprovenAdvice
		}
	}
	return records, err
}

// Get returns a record, or authority.ErrNoRows.
func (l *Ledger) Get(ctx context.Context, q authority.Querier, key Key) (Record, error) {
	records, err := l.read(ctx, q, `(name, type, text) = ($1, $2, $3)`, key.Name, key.Type, key.Text)
	if err != nil {
		return Record{}, err
	} else if len(records) == 0 {
		return Record{}, authority.ErrNoRows
	}
	return records[0], nil
}

// Records returns all of a zone's records in order.
func (l *Ledger) Records(ctx context.Context, zone record.Name) ([]Record, error) {
	return l.read(ctx, l.config.DB, `zone = $1 ORDER BY name, type, text`, zone)
}

// HeldBy returns all of a holder's records, for one that derives what it wants.
func (l *Ledger) HeldBy(ctx context.Context, holder string) ([]Record, error) {
	return l.read(ctx, l.config.DB, `holder = $1`, holder)
}

// Changed returns a channel that closes when this main next changes a record.
func (l *Ledger) Changed() <-chan struct{} { return l.changed.Changed() }

// lock takes a name for the transaction, whether or not it has rows yet, and
// returns the record if there is one.
func (l *Ledger) lock(ctx context.Context, tx *authority.Tx, key Key) (r Record, found bool, err error) {
	tx.Queue(`SELECT pg_advisory_xact_lock(hashtext('dns'), hashtext($1))`, key.Name)
	if r, err = l.Get(ctx, tx, key); errors.Is(err, authority.ErrNoRows) {
		return Record{Key: key}, false, nil
	}
	return r, err == nil, err
}

// save stamps and stores a locked record, and keeps its alert in step.
func (l *Ledger) save(tx *authority.Tx, r Record) {
	if r.State != Unproven {
		r.Stamp = l.stamp(r)
	}
	list := func(values []string) []string { return append([]string{}, values...) } // never NULL
	tx.Queue(`DELETE FROM dns_records WHERE (name, type, text) = ($1, $2, $3)`, r.Name, r.Type, r.Text)
	tx.Queue(`INSERT INTO dns_records VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)`,
		r.Name, r.Type, r.Text, r.Zone, r.Holder, r.Term, r.TTL, list(r.Wanted), list(r.Held), list(r.Sent), r.SentAt, list(r.MayAppear), list(r.MayVanish), r.DoubtUntil, r.Stamp,
		list(r.Seen), r.State, r.Failure, r.LastError, r.Attempts, r.NextAttempt, r.WantedAt)
	if r.State.Blocked() {
		l.config.Alert(tx, r.String(), r.LastError)
	} else {
		l.config.Alert(tx, r.String(), "")
	}
	tx.Wake(l.changed.Notify)
}

func (l *Ledger) forget(tx *authority.Tx, key Key) {
	tx.Queue(`DELETE FROM dns_records WHERE (name, type, text) = ($1, $2, $3)`, key.Name, key.Type, key.Text)
	l.config.Alert(tx, key.String(), "")
	tx.Wake(l.changed.Notify)
}
