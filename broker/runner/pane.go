package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/screen"
)

const (
	// paneTimeout bounds how long a stuck tmux can hold up a viewer.
	paneTimeout = 10 * time.Second
	// A terminal answers this question once it has read all that came before.
	statusQuestion, statusAnswer = "\x1b[5n", "\x1b[0n"
)

// pane is the tmux pane that this process runs in.
type pane struct {
	id, dir  string
	program  string
	asked    atomic.Int32 // status questions that are ours, not the command's
	answered chan struct{}
}

// ownPane must be called before the process enters a session's folder.
func ownPane() *pane {
	p := &pane{id: os.Getenv("TMUX_PANE"), answered: make(chan struct{}, 1)}
	p.dir, _ = os.Getwd()                // the socket's path may be relative
	p.program, _ = exec.LookPath("tmux") // run reports a failure of either
	return p
}

// passOn copies what tmux says to the command, except the answers that are ours.
func (p *pane) passOn(command io.Writer) {
	buffer := make([]byte, 4096)
	for {
		n, err := os.Stdin.Read(buffer)
		if err != nil {
			return
		}
		said := buffer[:n]
		for p.asked.Load() > 0 && bytes.Contains(said, []byte(statusAnswer)) {
			said = bytes.Replace(said, []byte(statusAnswer), nil, 1)
			if p.asked.Add(-1) == 0 {
				offer(p.answered, struct{}{})
			}
		}
		if len(said) > 0 {
			_, _ = command.Write(said) // it has ended
		}
	}
}

// capture describes the screen after all output so far. The caller holds back more.
func (p *pane) capture() (string, error) {
	p.asked.Add(1)
	if _, err := os.Stdout.WriteString(statusQuestion); err != nil {
		return "", err
	}
	// The answer can be stuck behind input that the command is not reading. By
	// then tmux has long caught up.
	for stuck := time.After(time.Second); p.asked.Load() > 0 && stuck != nil; {
		select {
		case <-p.answered:
		case <-stuck:
			stuck = nil
		}
	}
	return p.run(screen.Capture(p.id)...)
}

func (p *pane) resize(size link.Size) error {
	_, err := p.run("resize-window", "-t", p.id, "-x", strconv.Itoa(size.Columns), "-y", strconv.Itoa(size.Rows))
	return err
}

func (p *pane) run(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), paneTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.program, append([]string{"-u"}, args...)...)
	cmd.Dir, cmd.WaitDelay = p.dir, time.Second
	out, err := cmd.Output()
	if err != nil && !errors.Is(err, syscall.ECHILD) { // the tree reaps every child
		return "", fmt.Errorf("tmux %s: %w", args[0], err)
	}
	return string(out), nil
}
