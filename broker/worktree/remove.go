package worktree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// remove returns why the worktree stays. Git's own check would let ignored files go,
// changes that it has been told to overlook, and files in the place of a submodule.
func (w Worktree) remove() error {
	if _, err := os.Stat(w.Path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	held, err := lock(filepath.Dir(filepath.Dir(w.Path)))
	if err != nil {
		return err
	}
	defer held.Close()
	g := w.git()
	g.lock = held
	status, err := g.line("status", "--porcelain", "--untracked-files=normal", "--ignored=matching", "--ignore-submodules=dirty")
	if err != nil {
		return err
	}
	files, err := g.line("ls-files", "-v", "--stage", "-z")
	switch _, detached := g.line("symbolic-ref", "--quiet", "HEAD"); {
	case err != nil:
		return err
	case regexp.MustCompile(`(?m)^[^!]`).MatchString(status):
		return errors.New("it has uncommitted changes")
	case status != "":
		return errors.New("it has files that git ignores")
	case regexp.MustCompile(`(^|\x00)[^H]`).MatchString(files):
		return errors.New("git has been told to overlook some of its files")
	case w.fillsSubmodule(files):
		return errors.New("it has files in a submodule's folder")
	case detached != nil:
		return errors.New("it is on no branch, so its commits would be lost")
	}
	repository := git{flags: []string{"--git-dir", filepath.Dir(filepath.Dir(w.GitDir))}, lock: held}
	if err := repository.run(nil, "worktree", "remove", w.Path); err != nil {
		return err
	}
	if tip, _ := repository.line("rev-parse", "--verify", "--quiet", "refs/heads/"+w.Branch); tip == w.Start {
		_ = repository.run(nil, "branch", "--delete", "--", w.Branch) // it stays if git sees a reason
	}
	return nil
}

// fillsSubmodule is given the index, as ls-files lists it.
func (w Worktree) fillsSubmodule(files string) bool {
	for entry := range strings.SplitSeq(files, "\x00") {
		if about, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(about, "H 160000 ") {
			if inside, err := os.ReadDir(filepath.Join(w.Path, path)); err != nil || len(inside) > 0 {
				return true
			}
		}
	}
	return false
}
