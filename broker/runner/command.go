package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/regent/regent/broker/link"
)

// command is a session's process, on a terminal of its own.
type command struct {
	terminal  *os.File
	tree      *tree
	grace     time.Duration
	limit     <-chan time.Time // nil without a time limit
	signalled bool             // the runner itself was told to end

	drained chan struct{}
	reads   atomic.Int64 // rises before and after each read of the terminal
}

func (r *runner) start(job Job, output io.Writer) (*command, error) {
	session := job.Session
	if session.Obstacle != "" {
		return nil, errors.New(session.Obstacle)
	}
	c := &command{grace: seconds(session.GraceSeconds), drained: make(chan struct{})}
	if left := seconds(session.TimeLimitSeconds); left > 0 {
		if session.FirstStart != nil {
			left -= max(0, time.Since(*session.FirstStart))
		}
		if left <= 0 {
			return nil, errors.New(link.TimedOut)
		}
		c.limit = time.After(left)
	}
	cmd, err := prepare(job)
	if err != nil {
		return nil, err
	}
	keys, err := r.attend(job, cmd, func() (_ io.Writer, err error) {
		c.terminal, err = startOnTerminal(cmd)
		return c.terminal, err
	})
	if err != nil {
		return nil, err
	}
	c.tree = watchTree(cmd.Process.Pid)
	r.tty.open(job.Folder, keys)
	go func() {
		defer close(c.drained)
		_, _ = io.Copy(output, c)
	}()
	return c, nil
}

// Read reads what the command prints.
func (c *command) Read(p []byte) (int, error) {
	c.reads.Add(1)
	defer c.reads.Add(1)
	return c.terminal.Read(p)
}

// prepare checks the folder and the program. The command gets only the job's
// environment: the runner's own would lead it to the broker's tmux server.
func prepare(job Job) (*exec.Cmd, error) {
	dir, err := job.workplace()
	if err == nil {
		dir, err = job.Rules.enter(dir)
	}
	if err != nil {
		return nil, err
	}
	program, err := findProgram(job.Session.Command[0], dir, job.Session.Env["PATH"])
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: program, Args: job.Session.Command, Env: slices.Concat([]string{"TERM=" + os.Getenv("TERM")}, pairs(job.Session.Env), []string{"PWD=" + dir})}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	endWithRunner(cmd.SysProcAttr)
	if account := job.Rules.Account; account != nil {
		cmd.SysProcAttr.Credential = account.credential()
		cmd.Dir = dir // entered again, now with the account's own rights
	}
	return cmd, nil
}

func startOnTerminal(cmd *exec.Cmd) (*os.File, error) {
	if _, err := term.MakeRaw(int(os.Stdin.Fd())); err != nil {
		return nil, fmt.Errorf("a runner needs tmux's terminal: %w", err)
	}
	ours, theirs, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("cannot open a terminal: %w", err)
	}
	defer theirs.Close()
	err = pty.InheritSize(os.Stdin, ours)
	if account := cmd.SysProcAttr.Credential; account != nil && err == nil {
		err = theirs.Chown(int(account.Uid), -1) // or it could not open /dev/stderr
	}
	if err != nil {
		return nil, fmt.Errorf("cannot set up a terminal: %w", err)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, theirs, theirs
	switch err := cmd.Start(); {
	case err == nil:
		return ours, nil
	case errors.Is(err, fs.ErrNotExist): // the file itself was just found
		return nil, fmt.Errorf("cannot run %s: the interpreter that it names does not exist; check its #! line, also for a CRLF ending", cmd.Path)
	case cmd.Dir != "":
		return nil, fmt.Errorf("cannot run %s in %s as user %d: %w", cmd.Path, cmd.Dir, cmd.SysProcAttr.Credential.Uid, cause(err))
	default:
		return nil, fmt.Errorf("cannot run %s: %w", cmd.Path, cause(err))
	}
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
