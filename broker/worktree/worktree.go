// Package worktree gives a session a git worktree and a branch of its own.
//
// A checkout is made aside, under the repository's lock, and renamed into place
// once it is on disk. So it is there whole or not at all, and whoever next holds
// the lock clears away what a crash has left. None is removed while it holds
// anything that is not committed.
//
// All of it happens in a process of its own, under the session's account: a
// repository's configuration can run programs.
package worktree

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/regent/regent/broker/durable"
	"github.com/regent/regent/broker/link"
)

const (
	recordFile = "worktree.json"
	format     = 1
)

// ErrNone means that a session has no worktree, or none yet.
var ErrNone = errors.New("the session's worktree has not been made")

// Worktree is one that has been made.
type Worktree struct {
	Format int    `json:"format"`
	Path   string `json:"path"`
	GitDir string `json:"git_dir"` // its own part of the repository, which its .git file cannot redirect
	Branch string `json:"branch"`
	Base   string `json:"base"`
	Start  string `json:"start"` // the commit that it began at
}

// Keeper acts on the worktree of one session.
type Keeper struct {
	Folder  string // the session's, which holds the record
	Regent  string // the program that calls Serve
	Env     []string
	Account *syscall.Credential
}

// call is one of three things for Serve to do.
type call struct {
	Make            *plan
	Compare, Remove *Worktree
}

type reply struct {
	Worktree Worktree
	Changes  link.Changes
	Error    string
}

// Prepare returns the path of the session's worktree, which it makes only once.
func (k Keeper) Prepare(ctx context.Context, id string, checkout link.Checkout) (string, error) {
	w, err := k.recorded()
	if !errors.Is(err, ErrNone) {
		return w.Path, err
	}
	made, err := k.call(ctx, call{Make: &plan{id, checkout}})
	if err != nil {
		return "", fmt.Errorf("cannot make a worktree of %s: %w", checkout.Repository, err)
	}
	data, _ := json.Marshal(made.Worktree) // plain values
	return made.Worktree.Path, durable.WriteFile(k.Folder, recordFile, data)
}

// Changes compares the worktree with its merge base.
func (k Keeper) Changes(ctx context.Context) (link.Changes, error) {
	w, err := k.recorded()
	if err != nil {
		return link.Changes{}, err
	}
	compared, err := k.call(ctx, call{Compare: &w})
	return compared.Changes, err
}

// Remove removes the worktree if that loses nothing, and else says where and why it stays.
func (k Keeper) Remove(ctx context.Context) (kept string) {
	w, err := k.recorded()
	if err == nil {
		_, err = k.call(ctx, call{Remove: &w})
	}
	if err == nil || errors.Is(err, ErrNone) {
		return ""
	}
	return fmt.Sprintf("%s: %v", cmp.Or(w.Path, "its worktree"), err)
}

func (k Keeper) recorded() (w Worktree, _ error) {
	path := filepath.Join(k.Folder, recordFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return w, ErrNone
	} else if err == nil && (json.Unmarshal(data, &w) != nil || w.Format > format) {
		err = fmt.Errorf("%s is damaged, or from a newer regent", path)
	}
	return w, err
}

func (k Keeper) call(ctx context.Context, c call) (r reply, _ error) {
	input, _ := json.Marshal(c) // plain values
	cmd := exec.CommandContext(ctx, k.Regent, "worktree")
	cmd.Stdin, cmd.Env, cmd.Dir, cmd.WaitDelay = bytes.NewReader(input), k.Env, "/", time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: k.Account}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // and its git
	output, err := cmd.Output()
	if err != nil {
		return r, cmp.Or(context.Cause(ctx), err)
	}
	if err := json.Unmarshal(output, &r); err != nil || r.Error == "" {
		return r, err
	}
	return r, errors.New(r.Error)
}

// Serve is the whole life of the process that a Keeper starts.
func Serve(in io.Reader, out io.Writer) error {
	var c call
	var r reply
	err := json.NewDecoder(in).Decode(&c)
	switch {
	case c.Make != nil:
		r.Worktree, err = c.Make.make()
	case c.Compare != nil:
		r.Changes, err = c.Compare.changes()
	case c.Remove != nil:
		err = c.Remove.remove()
	}
	if err != nil {
		r.Error = err.Error()
	}
	return json.NewEncoder(out).Encode(r)
}
