package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
)

const (
	tmuxSocket  = "tmux.sock"
	tmuxTimeout = 10 * time.Second
)

// tmux is the broker's private server. It reads no configuration, and no text
// of a user's is ever among its arguments.
type tmux struct{ program, dir string }

func newTmux(dir string) (tmux, error) {
	program, err := exec.LookPath("tmux")
	if err != nil {
		return tmux{}, errors.New("tmux is not installed; sessions run in it")
	}
	return tmux{program, dir}, nil
}

// start runs command in a new session, and starts the server if need be. The
// server stays when idle, so that it is never found halfway through exiting.
func (t tmux) start(ctx context.Context, name string, command []string) error {
	return t.run(ctx, append([]string{
		"start-server", ";", "set-option", "-s", "exit-empty", "off", ";", "set-option", "-g", "status", "off", ";",
		"new-session", "-d", "-s", name, "-x", "120", "-y", "40", "--",
	}, command...)...)
}

func (t tmux) rename(ctx context.Context, from, to string) error {
	return t.run(ctx, "rename-session", "-t", "="+from, to)
}

func (t tmux) run(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, tmuxTimeout)
	defer cancel()
	socket := filepath.Join(t.dir, tmuxSocket)
	if len(socket) > runner.MaxSocketPath {
		socket = tmuxSocket
	}
	cmd := exec.CommandContext(ctx, t.program, append([]string{"-u", "-f", os.DevNull, "-S", socket}, args...)...)
	cmd.Dir, cmd.WaitDelay = t.dir, time.Second
	for name, value := range inheritedEnv() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("tmux: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}

// EndSessions ends every session of the broker in dir and stops its tmux
// server. Stopping a broker does neither.
func EndSessions(ctx context.Context, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	server, err := newTmux(dir)
	if err != nil {
		return err
	}
	var ending sync.WaitGroup
	ids, _ := os.ReadDir(filepath.Join(dir, sessionsDir))
	for _, id := range ids {
		folder := runner.Folder(filepath.Join(dir, sessionsDir, id.Name()))
		if folder.Stop(ctx, link.StopRequest{GraceSeconds: 1}) == nil {
			ending.Go(func() { _ = folder.AwaitEnd(ctx) }) // it may have ended already
		}
	}
	ending.Wait()
	if running := server.run(ctx, "list-sessions") == nil; running {
		return server.run(ctx, "kill-server")
	}
	return nil
}
