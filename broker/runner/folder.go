// Package runner is the process that stands between tmux and a session's
// command. It needs neither the broker nor a main once the command has started.
//
// It gives the command a terminal, copies what it prints to tmux and to a
// bounded log, and writes down how it ended. All this lives in the session's
// Folder, whose status file can be created only once: whoever creates it has
// the sole right to start the command, or to say that it never will start.
//
// The command and its environment arrive over a socket, so they are never on
// disk, nor in tmux's arguments.
package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/regent/regent/broker/link"
)

// format is the version of a folder's files and of the runner's socket, both of
// which outlive an upgrade of the broker.
const format = 1

const statusFile = "status.json"

// Folder is one session's folder on its machine.
type Folder string

type record struct {
	Format int         `json:"format"`
	Status link.Status `json:"status"`
}

// Status returns what was last written down, or Pending if nothing was.
func (f Folder) Status() (link.Status, error) {
	data, err := os.ReadFile(f.path(statusFile))
	if errors.Is(err, fs.ErrNotExist) {
		return link.Status{State: link.Pending}, nil
	} else if err != nil {
		return link.Status{}, err
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil || r.Format > format {
		return link.Status{}, fmt.Errorf("%s is damaged, or from a newer regent", f.path(statusFile))
	}
	return r.Status, nil
}

// Claim writes the first status, and reports false if there already is one.
func (f Folder) Claim(status link.Status) (bool, error) {
	err := f.write(status, os.Link)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err == nil {
		err = syncPath(filepath.Dir(string(f))) // or the folder itself could vanish
	}
	return err == nil, err
}

// Finish replaces the status with a final one.
func (f Folder) Finish(status link.Status) error { return f.write(status, os.Rename) }

func (f Folder) write(status link.Status, place func(from, to string) error) error {
	temp, err := os.CreateTemp(string(f), statusFile)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(json.NewEncoder(temp).Encode(record{format, status}), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := place(temp.Name(), f.path(statusFile)); err != nil {
		return err
	}
	return syncPath(string(f))
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
