package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Remember keeps a value in this main's data folder, for what it must know
// after a restart without the database.
func (n *Node) Remember(name string, value any) error { return n.folder.Remember(name, value) }

// Recall returns what was last remembered under name, or the zero value.
func Recall[T any](n *Node, name string) (T, error) {
	value, err := RecallFrom[T](n.folder.dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	return value, err
}

// Remember is Node.Remember for a folder whose main is not running.
func (f *Folder) Remember(name string, value any) error { return f.write(name+".json", value) }

// RecallFrom returns what the folder dir has under name, or fs.ErrNotExist.
func RecallFrom[T any](dir, name string) (T, error) { return read[T](dir, name+".json") }

// document is each JSON file of a data folder.
type document[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

func read[T any](dir, name string) (T, error) {
	var doc document[T]
	path := filepath.Join(dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return doc.Value, err
	}
	err = json.Unmarshal(data, &doc)
	if doc.Format > folderFormat {
		return doc.Value, fmt.Errorf("%s has format %d, and this regent reads up to %d; upgrade it", path, doc.Format, folderFormat)
	} else if err != nil {
		return doc.Value, fmt.Errorf("read %s: %w", path, err)
	}
	return doc.Value, nil
}

// write replaces a file whole, and returns once that would survive a power cut.
func (f *Folder) write(name string, value any) error {
	data, err := json.Marshal(document[any]{folderFormat, value})
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(f.path(name), data, 0o600, renameio.WithTempDir(f.dir)); err != nil {
		return err
	}
	return SyncFolder(f.dir)
}

// SyncFolder makes the names in a folder survive a power cut.
func SyncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
