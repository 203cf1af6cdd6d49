// Package restore brings a cluster back from a kit and one backup, with no main
// running and nothing else left.
//
//	Run:      an empty folder and database -> a main in quarantine
//	Activate: a main in quarantine         -> the leader of a new generation
//
// Quarantine is held twice: the folder has no generation, and the database has one
// that no leader can supersede. Either step can be cut off anywhere and run again.
package restore

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/backup/record"
	"github.com/regent/regent/ops/backup/target"
)

// Source is where backups are.
type Source struct {
	Address     target.Address
	Credentials target.Credentials
}

// Config describes a restore.
type Config struct {
	Schema      authority.Schema
	Kit         archive.Kit
	From        Source
	Backup      archive.ID
	DataDir     string
	DatabaseURL string // empty for a private PostgreSQL

	Replacement  bool
	KeepMachines []string // by fingerprint, in a replacement

	// Progress is told how much of the backup has been read.
	Progress func(done, total int64)
}

// Run restores a backup. If it fails, neither the folder nor the database holds
// any of it.
func Run(ctx context.Context, config Config) (_ Plan, err error) {
	from, err := config.From.Address.Open(config.From.Credentials)
	if err != nil {
		return Plan{}, err
	}
	m, err := readManifest(ctx, from, config.Kit, config.Backup)
	if err != nil {
		return Plan{}, err
	}
	recorded, err := record.Read(ctx, from, m.Cluster, config.Kit.Signer)
	if err != nil {
		return Plan{}, err
	}
	data, err := from.Get(ctx, m.ID.DataName())
	if err != nil {
		return Plan{}, fmt.Errorf("backup %s lacks its data: %w", m.ID, err)
	}
	defer data.Close()
	reader, err := archive.Open(io.TeeReader(data, &progress{total: m.Size, tell: config.Progress}), m, config.Kit)
	if err != nil {
		return Plan{}, err
	}
	d, err := claim(ctx, config.DataDir, config.DatabaseURL)
	if err != nil {
		return Plan{}, err
	}
	j := job{Config: config, manifest: m, recorded: recorded, reader: reader, folder: d.folder}
	err = j.run(ctx)
	// After a commit whose outcome is unknown, the folder may be the database's only keys.
	return j.state.Plan, errors.Join(err, d.release(err != nil && !errors.Is(err, authority.ErrUnknown)))
}

func readManifest(ctx context.Context, from target.Target, kit archive.Kit, id archive.ID) (m archive.Manifest, err error) {
	err = target.Read(ctx, from, id.ManifestName(), func(r io.Reader) error { return archive.Manifests.Verify(r, kit.Signer, &m) })
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return m, fmt.Errorf("the target has no backup %s; `regent backup list --from TARGET` shows what it has", id)
	case err != nil:
		return m, fmt.Errorf("cannot use the manifest of backup %s: %w", id, err)
	case m.ID != id:
		return m, fmt.Errorf("the manifest named %s is that of backup %s", id, m.ID)
	}
	return m, nil
}

// job is one restore.
type job struct {
	Config
	manifest archive.Manifest
	recorded record.Record
	reader   *archive.Reader
	folder   *cluster.Folder
	state    state
}

func (j *job) run(ctx context.Context) error {
	old, err := cluster.ImportKeyring(j.reader.Keys)
	keys := old
	if err == nil && j.Replacement {
		keys, err = old.Replacement()
	}
	if err != nil {
		return err
	}
	m := j.manifest
	j.state = state{Database: uuid.NewString(), DatabaseURL: j.DatabaseURL, Signer: old.BackupSigner(), Plan: Plan{
		Backup: m.ID, From: j.From.Address, Cluster: m.Cluster, TakenAt: m.TakenAt, Rows: m.Rows, Replacement: j.Replacement, SharedDatabase: j.DatabaseURL != "",
		Highest: m.Generation.Counter,
	}}
	if err := j.state.save(j.folder); err != nil {
		return err
	}
	db, closeDB, err := j.state.openDatabase(ctx, j.DataDir)
	if err != nil {
		return err
	}
	defer closeDB()
	err = db.Restore(ctx, j.Schema, authority.Restore{
		Contents: j.reader.Contents, Generation: m.Generation, Database: j.state.Database,
		Rows: func(authority.Table) io.Reader { return j.reader.Next() },
		Then: func(ctx context.Context, tx *authority.Tx) error {
			if err := j.reader.Finish(); err != nil {
				return err
			}
			if err := j.prepare(ctx, tx, old, keys); err != nil {
				return err
			}
			// The folder is whole before the commit, so no database is left without its keys.
			return errors.Join(j.state.save(j.folder), j.folder.Restore(keys, m.Cluster, j.state.Database))
		},
	})
	if err != nil {
		return cmp.Or(ctx.Err(), j.reader.Err(), err)
	}
	j.state.Finished = true
	_ = j.state.save(j.folder) // failing that, the database still says so
	return nil
}

type progress struct {
	done, total int64
	tell        func(done, total int64)
}

func (p *progress) Write(b []byte) (int, error) {
	p.done += int64(len(b))
	p.tell(p.done, p.total)
	return len(b), nil
}

// Verify restores into a scratch folder inside config.DataDir, and deletes it. It
// only reads the target.
func Verify(ctx context.Context, config Config) (Plan, error) {
	scratch, err := os.MkdirTemp(config.DataDir, "regent-verify-")
	if err != nil {
		return Plan{}, err
	}
	config.DataDir, config.DatabaseURL = filepath.Join(scratch, "main"), ""
	plan, err := Run(ctx, config)
	return plan, errors.Join(err, os.RemoveAll(scratch))
}

// Listed is a backup as a target shows it.
type Listed struct {
	archive.Manifest
	Problem string `json:"problem,omitempty"`
}

// List returns a target's backups, newest first. Without a signer, it takes the
// manifests at their word.
func List(ctx context.Context, from Source, signer ed25519.PublicKey) ([]Listed, error) {
	t, err := from.Address.Open(from.Credentials)
	if err != nil {
		return nil, err
	}
	names, err := t.List(ctx, "")
	found := []Listed{}
	for _, name := range names {
		id, wrong := archive.ParseID(strings.TrimSuffix(name, ".json"))
		if wrong != nil {
			continue
		}
		var l Listed
		if err := target.Read(ctx, t, name, func(r io.Reader) error {
			if signer == nil {
				return archive.Peek(r, &l.Manifest)
			}
			return archive.Manifests.Verify(r, signer, &l.Manifest)
		}); err != nil {
			l.Problem = err.Error()
		}
		l.ID = id
		found = append(found, l)
	}
	slices.SortStableFunc(found, func(a, b Listed) int { return b.TakenAt.Compare(a.TakenAt) })
	return found, err
}
