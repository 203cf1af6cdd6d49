package runner

import (
	"os"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/regent/regent/broker/link"
)

const (
	// linger lets what a command leaves behind, such as a tee, finish unasked.
	linger = 250 * time.Millisecond
	// killEvery repeats SIGKILL, for a process that was forked as it was sent.
	killEvery = 50 * time.Millisecond
	// maxKills gives up on leftovers that cannot be killed, such as another user's.
	maxKills = 100
	// A process outside the tree can be handed the terminal, as ssh does with a
	// shared connection, and hold it for ever. Draining ends once it has been
	// quiet for quietFor, or after more reads than a terminal's buffer can take.
	quietFor      = 2 * time.Second
	maxDrainReads = 1024
)

// wait returns once the whole tree has ended and all its output is logged. It
// gives the exit code as a shell would, and what else is to be said of the end.
func (c *command) wait(signals <-chan os.Signal, stops <-chan link.StopRequest) (code *int32, remark string) {
	var sweep, kill <-chan time.Time
	var killAt time.Time
	stop := func(grace time.Duration) {
		if kill == nil {
			c.tree.signal(syscall.SIGTERM, syscall.SIGCONT)
		}
		if at := time.Now().Add(grace); kill == nil || at.Before(killAt) {
			kill, killAt = time.After(grace), at
		}
	}
	var empty <-chan struct{} // heeded only once the exit code is in
	defer c.drain()
	for kills := 0; code == nil || kills < maxKills; {
		select {
		case sig := <-signals:
			if sig == syscall.SIGWINCH {
				_ = pty.InheritSize(os.Stdin, c.terminal)
			} else if c.signalled = true; code == nil {
				_ = syscall.Kill(-c.tree.root, sig.(syscall.Signal))
			}
		case request := <-stops:
			stop(seconds(request.GraceSeconds))
		case <-c.limit:
			if code == nil && kill == nil {
				remark = link.TimedOut
			}
			stop(c.grace)
		case <-sweep:
			stop(c.grace)
		case <-kill:
			c.tree.signal(syscall.SIGKILL)
			kill, kills = time.After(killEvery), kills+1
		case status := <-c.tree.exited:
			code, empty, sweep = new(exitCode(status)), c.tree.empty, time.After(linger)
		case <-empty:
			return code, remark
		}
	}
	return code, "it left processes behind that could not be killed"
}

func exitCode(status syscall.WaitStatus) int32 {
	if status.Signaled() {
		return 128 + int32(status.Signal())
	}
	return int32(status.ExitStatus())
}

// drain waits however long the disk or tmux take over the last output.
func (c *command) drain() {
	for first := c.reads.Load(); ; {
		before := c.reads.Load()
		select {
		case <-c.drained:
			return
		case <-time.After(quietFor):
		}
		now := c.reads.Load()
		if inSameRead := now == before && now%2 == 1; inSameRead || now-first > 2*maxDrainReads {
			return
		}
	}
}
