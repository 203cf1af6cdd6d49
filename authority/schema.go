package authority

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/regent/regent/cluster"
)

// migrationTimeout leaves room to rewrite a large table.
const migrationTimeout = 10 * time.Minute

var errTooOld = errors.New("too old to lead")

//go:embed *.sql
var ownMigrations embed.FS

// Schema is every migration, in order. Its length is the schema's version.
type Schema []migration

type migration struct{ name, sql string }

// NewSchema gathers files named like 0002_projects.sql, which each feature
// keeps beside its code. They share one sequence, without gaps.
func NewSchema(features ...fs.FS) (Schema, error) {
	var schema Schema
	for _, files := range append([]fs.FS{ownMigrations}, features...) {
		names, err := fs.Glob(files, "*.sql")
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			sql, err := fs.ReadFile(files, name)
			if err != nil {
				return nil, err
			}
			schema = append(schema, migration{name, string(sql)})
		}
	}
	slices.SortFunc(schema, func(a, b migration) int { return strings.Compare(a.name, b.name) })
	for i, m := range schema {
		if want := fmt.Sprintf("%04d_", i+1); !strings.HasPrefix(m.name, want) {
			return nil, fmt.Errorf("migration %s is out of sequence: expected %s*.sql", m.name, want)
		}
	}
	return schema, nil
}

// check says why a main with this schema must not lead on the database.
func (schema Schema) check(s stored, clusterID string, mark cluster.Mark) error {
	if err := s.check(clusterID, mark); err != nil {
		return err
	}
	if s.SchemaVersion > len(schema) {
		return fmt.Errorf("%w: the database has schema %d, and this main knows only %d; upgrade it", errTooOld, s.SchemaVersion, len(schema))
	}
	return nil
}

// migrate applies all that is missing in one fenced transaction.
func (schema Schema) migrate(term *Term) error {
	return term.write(term.Context(), term.db.control, migrationTimeout, schema.catchUp)
}

func (schema Schema) catchUp(ctx context.Context, tx *Tx) error {
	// A successor cannot evict a leader that froze with the fence's own tables
	// locked, so the server has to.
	tx.Queue(`SET LOCAL idle_in_transaction_session_timeout = '3s'`)
	version, err := Value[int](ctx, tx, `SELECT schema_version FROM authority`)
	if err != nil || version >= len(schema) {
		return err
	}
	if err := schema[version:].apply(ctx, tx); err != nil {
		return err
	}
	tx.Queue(`SELECT regent_fence_tables()`)
	tx.Queue(`UPDATE authority SET schema_version = $1`, len(schema))
	if version > 1 {
		tx.Wake(tx.db.pool.Reset) // its connections remember the shapes of the old tables
	}
	return nil
}
