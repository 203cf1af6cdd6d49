package authority

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
)

// ownSchema is the PostgreSQL schema that holds Regent's tables.
const ownSchema = `(SELECT relnamespace FROM pg_class WHERE oid = 'authority'::regclass)`

// patientSQL lifts the server's limits for work that takes as long as the data is large.
const patientSQL = `SELECT set_config('statement_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '0', true)`

// Contents is the shape of a database. It is read from the catalogue, so no
// table can be forgotten.
type Contents struct {
	Schema    int              `json:"schema"`
	Tables    []Table          `json:"tables"`
	Sequences map[string]int64 `json:"sequences"`
}

// Table is a table's stored columns, without the generated ones.
type Table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	Types   []string `json:"types"`
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func (t Table) columnList() string {
	quoted := make([]string, len(t.Columns))
	for i, name := range t.Columns {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}

// Snapshot is the whole database at one instant. It holds up no write.
type Snapshot struct {
	Contents
	tx *Tx
}

// Snapshot calls fn with the database as it is now. It has no deadline but ctx's.
func (t *Term) Snapshot(ctx context.Context, fn func(*Snapshot) error) error {
	tx := t.db.reading()
	defer tx.close(ctx)
	tx.Queue(patientSQL)
	a := t.Authority()
	contents, err := One[Contents](ctx, tx, `SELECT schema_version AS schema,
			(SELECT json_object_agg(relname, pg_sequence_last_value(oid)) FROM pg_class
				WHERE CASE WHEN relkind = 'S' AND relnamespace = `+ownSchema+` THEN pg_sequence_last_value(oid) IS NOT NULL END) AS sequences
		FROM authority WHERE generation_id = $1 AND epoch = $2 AND mark >= $3`, a.Generation.ID, a.Epoch, t.pass.Load().mark)
	if errors.Is(err, ErrNoRows) {
		return ErrFenced
	} else if err != nil {
		return err
	}
	if contents.Tables, err = tables(ctx, tx); err != nil {
		return err
	}
	return fn(&Snapshot{contents, tx})
}

func (db *DB) reading() *Tx {
	tx := &Tx{db: db, pool: db.pool, queued: &pgx.Batch{}}
	tx.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	return tx
}

func tables(ctx context.Context, tx *Tx) ([]Table, error) {
	return All[Table](ctx, tx, `SELECT c.relname::text AS name, array_agg(a.attname::text ORDER BY a.attnum) AS columns,
			array_agg(a.atttypid::regtype::text ORDER BY a.attnum) AS types
		FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
		WHERE c.relkind = 'r' AND c.relnamespace = `+ownSchema+` GROUP BY c.relname ORDER BY c.relname`)
}
