package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/regent/regent/authority/postgres"
)

// stopTimeout is how long SIGTERM is given before SIGKILL.
const stopTimeout = 15 * time.Second

// Process is a daemon that can be started again after it has ended.
type Process struct {
	Name string
	Argv []string
	Env  []string // beside this process's own, less its REGENT_* variables
	Log  string   // the file that its standard error is appended to

	mu     sync.Mutex
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs the process in its own process group, with extra variables.
func (p *Process) Start(env ...string) error {
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.Argv[0], p.Argv[1:]...)
	cmd.Env, cmd.Stderr = slices.Concat(environ(), p.Env, env), log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	postgres.EndWithParent(cmd.SysProcAttr, syscall.SIGKILL)

	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		runtime.LockOSThread() // the child ends with the thread that started it
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cmd, p.exited = cmd, exited
	return nil
}

// PID returns the ID of its latest run, or 0.
func (p *Process) PID() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd == nil {
		return 0
	}
	return p.cmd.Process.Pid
}

// Exited returns a channel that is closed once its latest run has ended.
func (p *Process) Exited() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exited == nil {
		p.exited = make(chan struct{})
		close(p.exited)
	}
	return p.exited
}

// Running reports whether it has started and not ended.
func (p *Process) Running() bool {
	select {
	case <-p.Exited():
		return false
	default:
		return true
	}
}

// Signal sends sig, unless the process has ended.
func (p *Process) Signal(sig syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd != nil {
		_ = p.cmd.Process.Signal(sig)
	}
}

// Pause freezes the process.
func (p *Process) Pause() { p.Signal(syscall.SIGSTOP) }

// Resume thaws it.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

// Kill ends it at once, and waits.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.Exited()
}

// Stop asks it to end, and waits.
func (p *Process) Stop() {
	p.Signal(syscall.SIGTERM)
	p.Resume()
	select {
	case <-p.Exited():
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Failure explains a process that has ended by the end of its log, and is nil
// while it runs.
func (p *Process) Failure() error {
	if p.Running() {
		return nil
	}
	log, err := os.ReadFile(p.Log)
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return errors.Join(fmt.Errorf("%s has ended; %s ends with: %s", p.Name, p.Log, lines[len(lines)-1]), err)
}

func environ() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "REGENT_") })
}
