package vault

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

// A takeover waits for a batch, and PostgreSQL rewrites each value whole.
const (
	resealRows  = 500
	resealBytes = 4 << 20
	// lockedPause is how long to leave rows that other writes are holding.
	lockedPause = 20 * time.Millisecond
)

// column is a place where sealed values may be. Both names are quoted for SQL.
type column struct{ Table, Name string }

// found is the start of a value that an earlier key sealed.
type found struct {
	Place    pgtype.TID
	Envelope []byte
	Size     int
}

// resealer puts what earlier keys sealed under the current one.
type resealer struct {
	db    authority.Querier
	keys  *cluster.Keyring
	write writer
	// lenient leaves a damaged value as it is, and does not fail for it.
	lenient bool
}

type writer func(context.Context, func(context.Context, *authority.Tx) error) error

// resealAll looks in every bytea column, so that no feature has to declare one.
// Only a sealed value starts with a key's label, and unwraps under that key.
func (s resealer) resealAll(ctx context.Context, rotations []int64) error {
	columns, err := authority.All[column](ctx, s.db, `SELECT c.oid::regclass::text AS "table", quote_ident(a.attname) AS name
		FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid
		WHERE c.relkind = 'r' AND c.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'authority'::regclass)
			AND t.typsend = 'byteasend'::regproc AND a.attgenerated = '' AND NOT a.attisdropped
		ORDER BY 1, 2`)
	for _, c := range columns {
		if failure := s.resealColumn(ctx, c, rotations); failure != nil { // one damaged value must not hold up the rest
			err = errors.Join(err, fmt.Errorf("re-seal %s.%s: %w", c.Table, c.Name, failure))
		}
	}
	return err
}

// resealColumn walks the table in storage order, which needs no key or index.
// Other writes move rows behind the walk, so it is done only when one look at
// the whole table finds nothing.
func (s resealer) resealColumn(ctx context.Context, c column, rotations []int64) error {
	start := pgtype.TID{Valid: true}
	damaged := [][]byte{}
	for after, progress := start, 0; ; {
		rows, err := authority.All[found](ctx, s.db, fmt.Sprintf(`SELECT ctid AS place, substr(%[2]s, 1, %[3]d) AS envelope, length(%[2]s) AS size
			FROM %[1]s WHERE ctid > $1 AND substr(%[2]s, 1, %[4]d) = ANY($2) AND substr(%[2]s, 1, %[3]d) <> ALL($3) LIMIT $4`,
			c.Table, c.Name, cluster.EnvelopeSize, cluster.LabelSize), after, s.keys.Outdated(), damaged, resealRows)
		switch {
		case err != nil:
			return err
		case len(rows) == 0 && after == start && len(damaged) > 0 && !s.lenient:
			return fmt.Errorf("%d of its values are damaged; set them again, or delete their rows", len(damaged))
		case len(rows) == 0 && after == start:
			return nil
		case len(rows) == 0:
			if progress == 0 {
				time.Sleep(lockedPause)
			}
			after, progress = start, 0
			continue
		}
		var b batch
		for _, row := range rows {
			if b.size >= resealBytes {
				break
			}
			after = row.Place
			if envelope, err := s.keys.Reseal(row.Envelope); err != nil {
				damaged = append(damaged, row.Envelope)
			} else {
				b.add(row, envelope)
			}
		}
		done, err := b.write(ctx, s.write, c, rotations)
		if err != nil {
			return err
		}
		progress += done
	}
}

// batch is the envelopes that one transaction replaces.
type batch struct {
	places   []pgtype.TID
	from, to [][]byte
	size     int
}

func (b *batch) add(row found, envelope []byte) {
	b.places, b.from, b.to, b.size = append(b.places, row.Place), append(b.from, row.Envelope), append(b.to, envelope), b.size+row.Size
}

// write leaves alone a value that has changed since it was read. It skips a row
// that is locked, since waiting could deadlock with a user's request.
func (b *batch) write(ctx context.Context, write writer, c column, rotations []int64) (done int, err error) {
	err = write(ctx, func(ctx context.Context, tx *authority.Tx) (err error) {
		done, err = authority.Value[int](ctx, tx, fmt.Sprintf(`WITH done AS (
				UPDATE %[1]s t SET %[2]s = overlay(t.%[2]s PLACING ($3::bytea[])[array_position($1::tid[], t.ctid)] FROM 1)
				WHERE t.ctid = ANY(ARRAY(SELECT ctid FROM %[1]s WHERE ctid = ANY($1) FOR NO KEY UPDATE SKIP LOCKED))
					AND substr(t.%[2]s, 1, %[3]d) = ($2::bytea[])[array_position($1, t.ctid)]
				RETURNING 1)
			SELECT count(*) FROM done`, c.Table, c.Name, cluster.EnvelopeSize), b.places, b.from, b.to)
		tx.Queue(`UPDATE key_rotations SET resealed = resealed + $2 WHERE id = ANY($1)`, rotations, done)
		return err
	})
	return done, err
}
