package worktree

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/regent/regent/broker/link"
)

// Together these fit one frame of the link.
const (
	maxPatch    = 1 << 20
	maxFileList = 128 << 10
)

// changes shows untracked files as new ones, by a copy of the index.
func (w Worktree) changes() (link.Changes, error) {
	c := link.Changes{Worktree: w.Path, Base: w.Base, MergeBase: w.Start, Files: []link.ChangedFile{}}
	g := w.git()
	if base, err := g.line("merge-base", "--end-of-options", w.Base, "HEAD"); err == nil { // the base may have been deleted
		c.MergeBase = base
	}
	temp, err := os.MkdirTemp("", "regent-index-")
	if err != nil {
		return c, err
	}
	defer os.RemoveAll(temp)
	index := filepath.Join(temp, "index")
	if err := copyIndex(filepath.Join(w.GitDir, "index"), index); err != nil {
		return c, err
	}
	g.env = []string{"GIT_INDEX_FILE=" + index}
	err = g.run(nil, "add", "--intent-to-add", "--ignore-errors", "--ignore-removal", ".")
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) { // 1 passes over an empty nested repository
		return c, err
	}
	diff := func(into *head, flags ...string) error {
		return g.run(into, append(append([]string{"diff", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty", "--submodule=short"}, flags...), c.MergeBase, "--")...)
	}
	list, patch := &head{limit: maxFileList}, &head{limit: maxPatch}
	if err := errors.Join(diff(list, "--numstat", "-z", "--no-renames"), diff(patch, "--src-prefix=a/", "--dst-prefix=b/")); err != nil {
		return c, err
	}
	c.Patch, c.Truncated = patch.upTo('\n'), list.cut || patch.cut
	for entry := range strings.SplitSeq(string(list.upTo(0)), "\x00") {
		if fields := strings.SplitN(entry, "\t", 3); len(fields) == 3 {
			added, _ := strconv.Atoi(fields[0]) // a dash for a binary file
			removed, _ := strconv.Atoi(fields[1])
			c.Files = append(c.Files, link.ChangedFile{Path: fields[2], Added: added, Removed: removed, Binary: fields[0] == "-"})
		}
	}
	return c, nil
}

// copyIndex keeps its time, by which git knows which files may have changed unseen.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	return errors.Join(err, os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
