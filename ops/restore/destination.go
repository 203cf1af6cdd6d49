package restore

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres"
	"github.com/regent/regent/cluster"
)

const stateName = "restore"

// state is what a restore leaves in the folder for its activation, which deletes it.
type state struct {
	Plan        Plan               `json:"plan"`
	Database    string             `json:"database"`
	DatabaseURL string             `json:"database_url"`
	Signer      ed25519.PrivateKey `json:"signer"` // the backup's, which its kit trusts
	Finished    bool               `json:"finished"`
}

func (s state) save(folder *cluster.Folder) error { return folder.Remember(stateName, s) }

func loadState(dir string) (state, error) { return cluster.RecallFrom[state](dir, stateName) }

func (s state) openDatabase(ctx context.Context, dir string) (_ *authority.DB, closeDB func(), _ error) {
	url, stop := s.DatabaseURL, func() {}
	if url == "" {
		// With no standby to feed, tables that a transaction has made skip the log.
		private, err := postgres.Start(ctx, postgres.Config{Dir: filepath.Join(dir, "postgres"), Settings: []string{"wal_level=minimal", "max_wal_senders=0"}})
		if err != nil {
			return nil, nil, err
		}
		url, stop = private.URL(), private.Close
	}
	db, err := authority.Open(url)
	if err != nil {
		stop()
		return nil, nil, err
	}
	return db, func() { db.Close(); stop() }, nil
}

// destination is a data folder that holds nothing but this restore.
type destination struct {
	dir     string
	existed bool
	folder  *cluster.Folder
}

// beforeState matches the files, whole or half written, that a restore makes
// before its state can say that it has begun.
var beforeState = regexp.MustCompile(`^(raft\.db|identity\.json|\.(identity|restore)\.json\d+)$`)

// claim takes a folder that is new, empty, or holds only a restore that was cut off.
func claim(ctx context.Context, dir, databaseURL string) (d destination, err error) {
	entries, err := os.ReadDir(dir)
	if d = (destination{dir: dir, existed: err == nil}); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return d, err
	}
	earlier, err := loadState(dir)
	cutOff := err == nil && !earlier.Finished && Quarantined(dir)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "lost+found" })
	if !cutOff && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !beforeState.MatchString(e.Name()) }) {
		return d, fmt.Errorf("%s is not empty; restore into a new folder", dir)
	}
	if d.folder, err = cluster.OpenFolder(dir); err != nil || len(entries) == 0 {
		return d, err
	}
	if earlier.DatabaseURL != "" && earlier.DatabaseURL == databaseURL {
		if committed, err := earlier.committed(ctx, dir); err != nil || committed {
			return d, errors.Join(err, fmt.Errorf("%s may hold a whole restore already; try `regent activate`", dir), d.folder.Close())
		}
	}
	if err = errors.Join(d.empty(), d.folder.Close()); err == nil {
		d.folder, err = cluster.OpenFolder(dir)
	}
	return d, err
}

func (s state) committed(ctx context.Context, dir string) (bool, error) {
	db, closeDB, err := s.openDatabase(ctx, dir)
	if err != nil {
		return false, err
	}
	defer closeDB()
	return db.Holds(ctx, s.Database)
}

// empty goes in an order that leaves, wherever it stops, a folder that claim takes.
func (d destination) empty() error {
	last := []string{stateName + ".json", "identity.json", "raft.db"}
	entries, err := os.ReadDir(d.dir)
	names := []string{"roster.json"}
	for _, entry := range entries {
		if name := entry.Name(); name != "lost+found" && !slices.Contains(last, name) {
			names = append(names, name)
		}
	}
	for _, name := range append(names, last...) {
		if err == nil {
			err = os.RemoveAll(filepath.Join(d.dir, name))
		}
	}
	return err
}

func (d destination) release(discard bool) (err error) {
	if discard {
		if err = d.empty(); err == nil && !d.existed {
			err = os.Remove(d.dir)
		}
	}
	return errors.Join(err, d.folder.Close())
}
