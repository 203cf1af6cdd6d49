package restore

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/backup/record"
	"github.com/regent/regent/ops/backup/target"
)

// Activation describes how to end a quarantine.
type Activation struct {
	DataDir string
	// From is where the record is now. Without an address, it is where the backup was.
	From Source
	// WithoutRecord goes by what the restore read of the record.
	WithoutRecord bool
	// Above is a generation to exceed, besides those in the record.
	Above uint64
	// Confirm is shown the plan, and stops the activation by returning an error.
	Confirm func(Plan) error
}

// Activate starts a generation above all that are known. It announces it in the
// target, commits it in the database, and last gives it to the folder.
func Activate(ctx context.Context, a Activation) (Plan, cluster.Generation, error) {
	var g cluster.Generation
	s, err := loadState(a.DataDir)
	switch {
	case err == nil && !Quarantined(a.DataDir): // all that an earlier try left undone
		return finish(a.DataDir, s)
	case !Quarantined(a.DataDir):
		return Plan{}, g, fmt.Errorf("%s holds no main in quarantine; it is active already, or is not from `regent restore`", a.DataDir)
	case err != nil || !cluster.Joined(a.DataDir):
		return Plan{}, g, errors.Join(cutOff(a.DataDir), err)
	}
	folder, err := cluster.OpenFolder(a.DataDir)
	if err != nil {
		return Plan{}, g, err
	}
	defer folder.Close()
	db, closeDB, err := s.openDatabase(ctx, a.DataDir)
	if err != nil {
		return Plan{}, g, err
	}
	defer closeDB()
	if ours, err := db.Holds(ctx, s.Database); err != nil {
		return Plan{}, g, err
	} else if !ours {
		return Plan{}, g, cutOff(a.DataDir)
	}
	if g, err = a.commit(ctx, db, &s); err == nil {
		err = folder.Activate(g)
	}
	if err != nil {
		return Plan{}, g, err
	}
	return finish(a.DataDir, s)
}

// finish deletes the state, which holds the database's URL and a key.
func finish(dir string, s state) (Plan, cluster.Generation, error) {
	roster, err := cluster.RecallFrom[cluster.Roster](dir, "roster")
	if err == nil {
		err = os.Remove(filepath.Join(dir, stateName+".json"))
	}
	return s.Plan, roster.Generation, err
}

func cutOff(dir string) error {
	return fmt.Errorf("the restore into %s did not finish, or has lost a part; restore again", dir)
}

func (a Activation) commit(ctx context.Context, db *authority.DB, s *state) (g cluster.Generation, err error) {
	if err := a.Confirm(s.Plan); err != nil {
		return g, err
	}
	g = cluster.Generation{Counter: max(s.Plan.Highest, a.Above) + 1, ID: rand.Text()}
	a.From.Address = cmp.Or(a.From.Address, s.Plan.From)
	var recorded record.Record
	if !a.WithoutRecord { // after the confirmation, which may have taken long
		if recorded, err = a.announce(ctx, s, &g); err != nil {
			return g, fmt.Errorf("cannot use the record: %w; say where it is with --from, or go on with --without-record", err)
		}
	}
	return db.Activate(ctx, g, func(ctx context.Context, tx *authority.Tx) error {
		tx.Audit(authority.Entry{Actor: "host", Action: "backup.activate", Subject: string(s.Plan.Backup)})
		if err := s.Plan.apply(ctx, tx, recorded, a.From.Address); err != nil {
			return err
		}
		return activated(ctx, tx)
	})
}

// announce raises g above the record's generations, and adds it to them.
func (a Activation) announce(ctx context.Context, s *state, g *cluster.Generation) (recorded record.Record, err error) {
	var t target.Target
	if t, err = a.From.Address.Open(a.From.Credentials); err != nil {
		return recorded, err
	}
	if recorded, err = record.Read(ctx, t, s.Plan.Cluster, s.Signer.Public().(ed25519.PublicKey)); err != nil {
		return recorded, err
	}
	g.Counter = max(g.Counter, recorded.Highest+1)
	return recorded, record.Announce(ctx, t, s.Signer, record.Generation{Generation: *g, Cluster: s.Plan.Cluster})
}
