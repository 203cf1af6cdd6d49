package authority

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/regent/regent/cluster"
)

// quarantine is a generation that no leader can supersede, so the fence itself
// keeps every main out of a restored database.
var quarantine = cluster.Generation{Counter: math.MaxInt64, ID: "quarantine"}

// Restore describes a snapshot that is to fill an empty database.
type Restore struct {
	Contents
	Generation cluster.Generation // that the snapshot was taken in
	Database   string             // a new UUID, by which no older main knows it
	// Rows returns the next table's data, as Snapshot.Copy wrote it.
	Rows func(Table) io.Reader
	// Then runs once the data is in and the schema is up to date.
	Then func(context.Context, *Tx) error
}

// Restore fills an empty database and leaves it in quarantine. It is one
// transaction, so whatever fails, the database stays empty.
func (db *DB) Restore(ctx context.Context, schema Schema, r Restore) error {
	if r.Schema < 1 || r.Schema > len(schema) {
		return fmt.Errorf("the backup has schema %d, and this regent knows only %d; upgrade it", r.Schema, len(schema))
	}
	return db.transact(ctx, db.pool, func(ctx context.Context, tx *Tx) error {
		tx.Queue(patientSQL)
		tx.Queue(`SELECT pg_advisory_xact_lock(hashtext('regent claim'))`)
		if s, err := readStored(ctx, tx); err != nil {
			return err
		} else if s.Cluster != "" {
			return errors.New("the database belongs to a cluster already; restore into an empty one")
		}
		if err := schema[:r.Schema].apply(ctx, tx); err != nil {
			return err
		}
		if err := r.load(ctx, tx); err != nil {
			return err
		}
		if err := schema[r.Schema:].apply(ctx, tx); err != nil {
			return err
		}
		tx.Queue(`SELECT regent_fence_tables()`)
		tx.offline(r.Generation)
		tx.Queue(`UPDATE authority SET database = $1, generation = $2, generation_id = $3, epoch = 0, mark = 0, schema_version = $4`,
			r.Database, quarantine.Counter, quarantine.ID, len(schema))
		return r.Then(ctx, tx)
	})
}

func (schema Schema) apply(ctx context.Context, tx *Tx) error {
	for _, m := range schema {
		if err := tx.script(ctx, m.sql); err != nil {
			return fmt.Errorf("apply migration %s: %w", m.name, err)
		}
	}
	return nil
}

// offline lets a transaction write and audit in a database that no leader can reach.
func (tx *Tx) offline(g cluster.Generation) {
	tx.term = &Term{lease: &cluster.Lease{Authority: cluster.Authority{Generation: g}}}
	tx.Queue(`SELECT regent_admit()`)
}

// load sets keys, indexes and triggers aside while it copies. Building an index
// once is several times faster, and tables can then come in any order.
func (r Restore) load(ctx context.Context, tx *Tx) error {
	if err := r.createOthers(ctx, tx); err != nil {
		return err
	}
	aside, err := One[struct{ Remove, Rebuild string }](ctx, tx, `SELECT string_agg(remove, ';' ORDER BY rank DESC) AS remove, string_agg(rebuild, ';' ORDER BY rank) AS rebuild FROM (
			SELECT conrelid AS rel, CASE contype WHEN 'f' THEN 2 ELSE 1 END AS rank, format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) AS remove,
				format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid)) AS rebuild
			FROM pg_constraint WHERE contype IN ('p', 'u', 'f')
			UNION ALL SELECT indrelid, 1, format('DROP INDEX %s', indexrelid::regclass), pg_get_indexdef(indexrelid)
			FROM pg_index WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f')
			UNION ALL SELECT tgrelid, 3, format('ALTER TABLE %s DISABLE TRIGGER %I', tgrelid::regclass, tgname), format('ALTER TABLE %s ENABLE TRIGGER %I', tgrelid::regclass, tgname)
			FROM pg_trigger WHERE NOT tgisinternal
		) parts JOIN pg_class c ON c.oid = rel WHERE c.relkind = 'r' AND c.relnamespace = `+ownSchema)
	if err != nil {
		return err
	}
	if err := tx.script(ctx, aside.Remove); err != nil {
		return err
	}
	for _, table := range r.Tables {
		// A migration may have put rows there.
		if err := tx.script(ctx, `TRUNCATE `+quote(table.Name)); err != nil {
			return err
		}
		if _, err := tx.conn.Conn().PgConn().CopyFrom(ctx, r.Rows(table), `COPY `+quote(table.Name)+` (`+table.columnList()+`) FROM STDIN (FORMAT binary, FREEZE)`); err != nil {
			return fmt.Errorf("load table %s: %w", table.Name, err)
		}
	}
	for name, value := range r.Sequences {
		tx.Queue(`SELECT setval(to_regclass($1), $2)`, quote(name), value)
	}
	return rebuild(ctx, tx, aside.Rebuild)
}

// rebuild sorts in runs that fit the processor's cache, which takes a quarter less
// time. With so little memory, PostgreSQL uses workers only where a table asks for them.
func rebuild(ctx context.Context, tx *Tx, sql string) error {
	workers, err := One[struct{ Set, Reset string }](ctx, tx, `SELECT
			coalesce(string_agg(format('ALTER TABLE %s SET (parallel_workers = 2);', oid::regclass), ''), '') AS set,
			coalesce(string_agg(format('ALTER TABLE %s RESET (parallel_workers);', oid::regclass), ''), '') AS reset
		FROM pg_class WHERE relkind = 'r' AND relnamespace = `+ownSchema+` AND pg_relation_size(oid) > pg_size_bytes('8 MB')`)
	if err != nil {
		return err
	}
	return tx.script(ctx, `SET LOCAL maintenance_work_mem = '16MB';`+workers.Set+sql+`;`+workers.Reset)
}

// createOthers makes the tables that no migration did, as bare columns.
func (r Restore) createOthers(ctx context.Context, tx *Tx) error {
	known, err := tables(ctx, tx)
	if err != nil {
		return err
	}
	for _, table := range r.Tables {
		if slices.ContainsFunc(known, func(t Table) bool { return t.Name == table.Name }) {
			continue
		}
		columns, err := Values[string](ctx, tx, `SELECT format('%I %s', name, type::regtype) FROM unnest($1::text[], $2::text[]) AS c (name, type)`, table.Columns, table.Types)
		if err == nil {
			err = tx.script(ctx, `CREATE TABLE `+quote(table.Name)+` (`+strings.Join(columns, ", ")+`)`)
		}
		if err != nil {
			return fmt.Errorf("create table %s: %w", table.Name, err)
		}
	}
	return nil
}

// Holds reports whether this is the database that a restore gave the UUID.
func (db *DB) Holds(ctx context.Context, database string) (bool, error) {
	s, err := db.inspect(ctx)
	return s.Database == database, err
}

// Activate ends a restored database's quarantine, in one transaction with fn.
// If that has happened before, it only returns the generation of that time.
func (db *DB) Activate(ctx context.Context, g cluster.Generation, fn func(context.Context, *Tx) error) (cluster.Generation, error) {
	err := db.transact(ctx, db.pool, func(ctx context.Context, tx *Tx) error {
		stored, err := One[cluster.Generation](ctx, tx, `SELECT generation AS counter, generation_id AS id FROM authority FOR UPDATE`)
		if err != nil || stored != quarantine {
			g = stored
			return err
		}
		tx.offline(g)
		tx.Queue(`UPDATE authority SET generation = $1, generation_id = $2`, g.Counter, g.ID)
		return fn(ctx, tx)
	})
	return g, err
}
