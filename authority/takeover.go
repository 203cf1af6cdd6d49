package authority

import (
	"context"
	"fmt"

	"github.com/regent/regent/cluster"
)

// takeOver fences out every earlier epoch, brings the schema up to date, and
// returns the term that may now write.
func (db *DB) takeOver(lease *cluster.Lease, self cluster.Main, clusterID string, schema Schema) (*Term, error) {
	ctx, cancel := context.WithTimeout(lease.Context(), markTimeout)
	defer cancel()
	first := lease.Mark.Database == ""
	if first {
		if err := db.claim(ctx, clusterID, lease.Authority.Generation, schema); err != nil {
			return nil, err
		}
	}
	term := &Term{db: db, lease: lease}
	var s stored
	err := db.transact(ctx, db.control, func(ctx context.Context, tx *Tx) (err error) {
		// Look first: taking over ends the backends of whoever writes here now.
		if s, err = readStored(ctx, tx); err != nil {
			return err
		}
		if err := schema.check(s, clusterID, lease.Mark); err != nil {
			return err
		}
		a := lease.Authority
		tx.term = term
		tx.Queue(`SELECT regent_take_over($1, $2, $3, $4)`, a.Generation.Counter, a.Generation.ID, a.Epoch, lease.Mark.Count)
		tx.Audit(Entry{Actor: "main " + self.Name, Action: "cluster.lead", Subject: self.Name})
		return nil
	})
	if err != nil {
		return nil, err
	}
	term.database, term.accepted = s.Database, s.Accepted > 0
	term.noteMark(s.Mark)
	if first {
		if err := lease.Record(ctx, cluster.Mark{Database: s.Database}); err != nil {
			return nil, err
		}
	}
	if s.SchemaVersion < len(schema) {
		err = schema.migrate(term)
	}
	return term, err
}

// claim makes an empty database this cluster's. It is the one write that has
// no fence to pass, because it builds the fence.
func (db *DB) claim(ctx context.Context, clusterID string, generation cluster.Generation, schema Schema) error {
	return db.transact(ctx, db.control, func(ctx context.Context, tx *Tx) error {
		// Of two clusters that race for the database, the second sees the first.
		tx.Queue(`SELECT pg_advisory_xact_lock(hashtext('regent claim'))`)
		if s, err := readStored(ctx, tx); err != nil || s.Cluster != "" {
			return err
		}
		if err := tx.script(ctx, schema[0].sql); err != nil {
			return fmt.Errorf("set up the database: %w", err)
		}
		tx.Queue(`INSERT INTO authority (cluster, generation, generation_id) VALUES ($1, $2, $3)`, clusterID, generation.Counter, generation.ID)
		tx.Queue(`SELECT regent_fence_tables(), regent_admit()`)
		return nil
	})
}
