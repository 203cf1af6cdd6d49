// Package runner is the process that stands between tmux and a session's
// command. It needs neither the broker nor a main once the command has started.
//
// It gives the command a terminal, copies what it prints to tmux and to a
// bounded log, and writes down how it ended. All this lives in the session's
// Folder, where each attempt can be claimed only once: whoever claims it has
// the sole right to start the command, or to say that it never will start.
//
// A runner starts as a Spare, which knows of no session. The command and its
// environment arrive over a socket, so they are never on disk, nor in tmux's
// arguments. It ends only when every process that the command made has ended.
package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/regent/regent/broker/durable"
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
	Spare  string      `json:"spare,omitempty"` // the name that its runner was started under
}

// Status returns what was last written down, or Pending if nothing was.
func (f Folder) Status() (link.Status, error) {
	r, err := f.read()
	return r.Status, err
}

// Spare returns the name that the session's runner was started under.
func (f Folder) Spare() (string, error) {
	r, err := f.read()
	return r.Spare, err
}

func (f Folder) read() (r record, _ error) {
	data, err := os.ReadFile(f.path(statusFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.Trim(data, "\x00")) == 0 { // or power failed during a claim
		return record{Status: link.Status{State: link.Pending}}, nil
	} else if err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil || r.Format > format {
		return record{}, fmt.Errorf("%s is damaged, or from a newer regent", f.path(statusFile))
	}
	return r, nil
}

// Claim writes an attempt's first status, and reports false if it has one.
func (f Folder) Claim(status link.Status) (bool, error) {
	return f.claim(record{format, status, ""}, func() error { return nil })
}

// claim runs prepare once the claim is certain, and before anyone can see it.
func (f Folder) claim(r record, prepare func() error) (bool, error) {
	dir, err := os.Open(string(f))
	if err != nil {
		return false, err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return false, err
	}
	if last, err := f.Status(); err != nil || last.Attempt >= r.Status.Attempt {
		return false, err
	} else if last.State == link.Running {
		return false, fmt.Errorf("attempt %d is still running", last.Attempt)
	}
	if err := prepare(); err != nil {
		return false, err
	}
	// Nothing acts on a claim until it is on disk, so it can be put in place
	// first. The three syncs then cost the file system one commit.
	if err := f.place(r, func(*os.File) error { return nil }); err != nil {
		return false, err
	}
	err = errors.Join(durable.Sync(f.path(statusFile)), dir.Sync(), durable.Sync(filepath.Dir(string(f))))
	return err == nil, err
}

// Finish replaces the status with a final one.
func (f Folder) Finish(status link.Status) error {
	if err := f.place(record{format, status, ""}, (*os.File).Sync); err != nil {
		return err
	}
	return durable.Sync(string(f))
}

func (f Folder) place(r record, first func(*os.File) error) error {
	temp, err := os.CreateTemp(string(f), statusFile)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(json.NewEncoder(temp).Encode(r), first(temp), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), f.path(statusFile))
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }
