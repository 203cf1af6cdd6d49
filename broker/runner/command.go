package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/regent/regent/broker/link"
)

// drainTimeout bounds the wait for a command's last output, since a child that
// it left behind can hold the terminal open for ever.
const drainTimeout = time.Second

// command is a session's process, on a terminal of its own.
type command struct {
	cmd      *exec.Cmd
	terminal *os.File
	drained  chan struct{}
}

func start(session link.Session, log io.Writer) (*command, error) {
	if err := enter(session); err != nil {
		return nil, err
	}
	c := &command{cmd: exec.Command(session.Command[0], session.Command[1:]...), drained: make(chan struct{})}
	size, err := pty.GetsizeFull(os.Stdin)
	if err != nil {
		return nil, fmt.Errorf("a runner needs tmux's terminal: %w", err)
	}
	if _, err := term.MakeRaw(int(os.Stdin.Fd())); err != nil {
		return nil, err
	}
	if c.terminal, err = pty.StartWithSize(c.cmd, size); errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("cannot run %s: it is not in PATH (%s)", session.Command[0], os.Getenv("PATH"))
	} else if err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", c.cmd.Path, cause(err))
	}
	go func() { _, _ = io.Copy(c.terminal, os.Stdin) }()
	go func() {
		defer close(c.drained)
		if _, err := io.Copy(io.MultiWriter(log, os.Stdout), c.terminal); err != nil {
			_, _ = io.Copy(log, c.terminal) // tmux may be what failed
		}
	}()
	return c, nil
}

// enter gives this process the session's environment and folder, so that the
// command is looked up as a shell there would look it up.
func enter(session link.Session) error {
	for name, value := range session.Env {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("cannot set %s: %w", name, err)
		}
	}
	dir := session.Dir
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return fmt.Errorf("cannot find the home folder: %w", err)
		}
		dir = filepath.Join(home, strings.TrimPrefix(dir+"/", "~/"))
	}
	if err := os.Chdir(dir); err != nil {
		return fmt.Errorf("cannot enter the folder %s: %w", dir, cause(err))
	}
	return os.Setenv("PWD", dir)
}

func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// wait returns the exit code as a shell would give it, after all output is logged.
func (c *command) wait(signals <-chan os.Signal, stops <-chan link.StopRequest) int32 {
	exited := make(chan struct{})
	go func() {
		_ = c.cmd.Wait() // ProcessState has the outcome
		close(exited)
	}()
	var kill <-chan time.Time
	for {
		select {
		case sig := <-signals:
			if sig == syscall.SIGWINCH {
				_ = pty.InheritSize(os.Stdin, c.terminal)
			} else {
				c.signal(sig.(syscall.Signal))
			}
		case stop := <-stops:
			if kill == nil {
				c.signal(syscall.SIGTERM)
				kill = time.After(time.Duration(stop.GraceSeconds) * time.Second)
			}
		case <-kill:
			c.signal(syscall.SIGKILL)
		case <-exited:
			select {
			case <-c.drained:
			case <-time.After(drainTimeout):
			}
			if status := c.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return 128 + int32(status.Signal())
			}
			return int32(c.cmd.ProcessState.ExitCode())
		}
	}
}

func (c *command) signal(sig syscall.Signal) { _ = syscall.Kill(-c.cmd.Process.Pid, sig) }
