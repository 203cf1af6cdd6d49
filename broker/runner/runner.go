package runner

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/regent/regent/broker/agent"
	"github.com/regent/regent/broker/link"
)

type runner struct {
	log   *outputLog
	tty   *terminal
	stops chan link.StopRequest
	ended chan struct{}

	notes    *agent.Spool
	agent    atomic.Pointer[agent.Run]
	finished atomic.Pointer[int32] // the exit code of an agent that was ended for being done
}

// Run is the whole life of a runner process, and its goroutines end with that.
// It waits at socket, as a spare, until it is given a session.
func Run(socket string) error {
	socket, err := filepath.Abs(socket)
	if err != nil {
		return err
	}
	r := &runner{log: &outputLog{}, tty: newTerminal(), stops: make(chan link.StopRequest, 1), ended: make(chan struct{}), notes: agent.NewSpool()}
	if err := becomeParent(); err != nil {
		return err
	}
	listener, err := listen(socket)
	if err != nil {
		return err
	}
	defer os.Remove(socket)
	defer close(r.ended)
	defer listener.Close()
	signals := make(chan os.Signal, 8)
	// The first use of signals and that of processes are slow, so both are made while waiting.
	signal.Notify(signals, syscall.SIGWINCH)
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Release()
	}
	job, broker, err := awaitJob(listener)
	if err != nil {
		return err
	}
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGINT)

	status := link.Status{Attempt: job.Session.Attempt, State: link.Running, StartedAt: new(time.Now().UTC())}
	mine, err := job.Folder.claim(record{format, status, filepath.Base(socket)}, func() error {
		return errors.Join(r.log.resume(job.Folder), os.Rename(socket, job.Folder.path(socketFile)))
	})
	if err != nil {
		_, _ = io.WriteString(broker, err.Error()) // tmux would not keep it
	}
	if !mine {
		return err
	}
	go r.serve(listener)
	secrets := secretsOf(job.Session)
	output := newRedaction(secrets, r.log, r.tty)
	if cmd, err := r.start(job, output); err != nil {
		status.State, status.StartedAt, status.Error = link.Failed, nil, secrets.Text(err.Error())
	} else {
		broker.Close()
		status.State = link.Exited
		status.ExitCode, status.Error = cmd.wait(signals, r.stops)
		r.dismiss(&status, cmd.signalled)
		output.flush()
		r.tty.close()
		r.log.sync()
	}
	status.EndedAt = new(time.Now().UTC())
	for { // hold the exit code for as long as the disk is full
		if err := job.Folder.Finish(status); !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			return err
		}
		time.Sleep(time.Second)
	}
}

func (r *runner) serve(listener net.Listener) {
	for {
		if conn, err := listener.Accept(); err == nil {
			go r.answer(conn)
		} else if errors.Is(err, net.ErrClosed) {
			return
		} else {
			time.Sleep(100 * time.Millisecond) // out of descriptors
		}
	}
}

func (r *runner) answer(conn net.Conn) {
	defer conn.Close()
	var req request
	if json.NewDecoder(conn).Decode(&req) != nil || r.tty.answer(conn, req) || r.answerForAgent(conn, req) {
		return
	}
	hungUp := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		close(hungUp)
	}()
	var done <-chan struct{}
	switch {
	case req.Stop != nil:
		offer(r.stops, *req.Stop)
		return
	case req.Stored != nil:
		if done = r.notes.Beyond(*req.Stored); done == nil {
			return
		}
	case req.Beyond != nil:
		if done = r.log.beyond(*req.Beyond); done == nil {
			return
		}
	}
	select {
	case <-done:
	case <-hungUp:
	case <-r.ended:
	}
}

// offer drops a request that repeats one still waiting.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
