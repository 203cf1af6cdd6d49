package worktree

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// maxComplaint bounds what is kept of git's standard error.
const maxComplaint = 2000

// git is a way to run git. It runs no hook, pager or file monitor.
type git struct {
	flags []string
	env   []string
	lock  *os.File // inherited, so that a git which outlives this process still holds it
}

func (w Worktree) git() git {
	return git{flags: []string{"-C", w.Path, "--git-dir", w.GitDir, "--work-tree", w.Path}}
}

func (g git) run(out io.Writer, args ...string) error {
	cmd := exec.Command("git", slices.Concat([]string{"--no-pager", "--no-optional-locks", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}, g.flags, args)...)
	complaint := &head{limit: maxComplaint}
	cmd.Stdout, cmd.Stderr, cmd.Env = out, complaint, slices.Concat(os.Environ(), g.env, []string{"GIT_TERMINAL_PROMPT=0"})
	if g.lock != nil {
		cmd.ExtraFiles = []*os.File{g.lock}
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(complaint.data))
	}
	return nil
}

// line returns what git prints, less the final newline.
func (g git) line(args ...string) (string, error) {
	var out strings.Builder
	err := g.run(&out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// head keeps the start of what is written to it.
type head struct {
	limit int
	data  []byte
	cut   bool
}

func (h *head) Write(p []byte) (int, error) {
	n := min(len(p), h.limit-len(h.data))
	h.data, h.cut = append(h.data, p[:n]...), h.cut || n < len(p)
	return len(p), nil
}

// upTo drops what follows the last separator, if the rest was cut.
func (h *head) upTo(separator byte) []byte {
	if !h.cut {
		return h.data
	}
	return h.data[:bytes.LastIndexByte(h.data, separator)+1]
}
