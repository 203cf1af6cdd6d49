package worktree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/broker/durable"
	"github.com/regent/regent/broker/link"
)

// Worktrees are kept within their repository, which is known to be writable and
// within the broker's roots.
const (
	homeDir   = ".regent"
	readyDir  = "worktrees"
	makingDir = "making"
	// concurrentSyncs lets the file system put many files in one commit.
	concurrentSyncs = 64
)

// plan is a checkout to make. ID is fit to be a file's name.
type plan struct {
	ID string
	link.Checkout
}

// lock waits for the sole right to add or remove worktrees in home. Git itself can
// fail on finding another's half made.
func lock(home string) (*os.File, error) {
	dir, err := os.Open(home)
	if err != nil {
		return nil, err
	}
	return dir, syscall.Flock(int(dir.Fd()), syscall.LOCK_EX)
}

func (p plan) make() (w Worktree, err error) {
	g := git{flags: []string{"-C", p.Repository}}
	if within, err := g.line("rev-parse", "--show-prefix"); err != nil {
		return w, err
	} else if within != "" {
		return w, errors.New("it is within a repository, and not the top of one")
	}
	common, err := g.line("rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return w, err
	}
	// A committed link there would lead a sweep to any folder of the account's.
	if tracked, err := g.line("ls-files", "--", ":(icase)"+homeDir); err != nil || tracked != "" {
		return w, cmp.Or(err, fmt.Errorf("it tracks %[1]s, where worktrees are kept; take that out with `git rm -r %[1]s`", homeDir))
	}
	home := filepath.Join(p.Repository, homeDir)
	w = Worktree{Format: format, Path: filepath.Join(home, readyDir, p.ID), GitDir: filepath.Join(common, "worktrees", p.ID), Branch: p.Branch, Base: p.Base}
	if w.Start, err = g.line("rev-parse", "--verify", "--quiet", "--end-of-options", cmp.Or(p.Base, "HEAD")+"^{commit}"); err != nil {
		return w, fmt.Errorf("%q is not a commit there", cmp.Or(p.Base, "HEAD"))
	}
	if p.Base == "" || p.Base == "HEAD" { // which means another commit in the worktree
		branch, _ := g.line("symbolic-ref", "--quiet", "--short", "HEAD") // it may be detached
		w.Base = cmp.Or(branch, w.Start)
	}
	if err := errors.Join(os.MkdirAll(filepath.Join(home, readyDir), 0o777), os.MkdirAll(filepath.Join(home, makingDir), 0o777)); err != nil {
		return w, err
	}
	if g.lock, err = lock(home); err != nil {
		return w, err
	}
	defer g.lock.Close()
	if _, err := os.Stat(w.Path); err == nil { // by an attempt that did not live to record it
		return w, nil
	}
	if err := errors.Join(ignore(home), sweep(home, common)); err != nil {
		return w, err
	}
	if err := w.checkOut(g, filepath.Join(home, makingDir, p.ID)); err != nil {
		return w, errors.Join(err, sweep(home, common))
	}
	return w, nil
}

// ignore hides home from the repository's status.
func ignore(home string) error {
	path := filepath.Join(home, ".gitignore")
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return nil
	}
	return os.WriteFile(path, []byte("*\n"), 0o666)
}

// checkOut makes the branch last, so that a sweep need never delete one.
func (w Worktree) checkOut(g git, aside string) error {
	if _, err := os.Stat(w.GitDir); err == nil {
		return fmt.Errorf("%s is left from a worktree that was deleted; run `git worktree prune`", w.GitDir)
	}
	if err := os.Mkdir(aside, 0o777); err != nil { // first, as the sign that there is something to sweep
		return err
	}
	start, err := g.line("rev-parse", "--verify", "--quiet", "refs/heads/"+w.Branch)
	if err != nil { // unless an earlier try got that far
		start = w.Start
	}
	if err := g.run(nil, "worktree", "add", "--quiet", "--detach", aside, start); err != nil {
		return err
	}
	within := Worktree{Path: aside, GitDir: w.GitDir}.git()
	within.lock = g.lock
	if err := errors.Join(g.run(nil, "update-ref", "refs/heads/"+w.Branch, start), within.run(nil, "symbolic-ref", "HEAD", "refs/heads/"+w.Branch)); err != nil {
		return err
	}
	// As git-worktree(1) says of a move by hand. Its own move takes two steps.
	err = errors.Join(
		os.WriteFile(filepath.Join(aside, ".git"), []byte("gitdir: "+w.GitDir+"\n"), 0o666),
		os.WriteFile(filepath.Join(w.GitDir, "gitdir"), []byte(w.Path+"/.git\n"), 0o666),
		syncTree(aside), syncTree(w.GitDir))
	if err != nil {
		return err
	}
	return os.Rename(aside, w.Path)
}

// sweep clears away the checkouts that were not finished. Nobody has worked in them.
func sweep(home, common string) error {
	left, err := os.ReadDir(filepath.Join(home, makingDir))
	for _, entry := range left {
		if err == nil {
			err = os.RemoveAll(filepath.Join(common, "worktrees", entry.Name()))
		}
		if err == nil {
			err = os.RemoveAll(filepath.Join(home, makingDir, entry.Name()))
		}
	}
	return err
}

// syncTree does what git does not, so that a power cut cannot empty the files.
func syncTree(root string) error {
	var syncing errgroup.Group
	syncing.SetLimit(concurrentSyncs)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&fs.ModeSymlink == 0 {
			syncing.Go(func() error { return durable.Sync(path) })
		}
		return err
	})
	return errors.Join(err, syncing.Wait())
}
