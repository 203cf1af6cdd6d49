package runner

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/regent/regent/broker/link"
)

// startTimeout ends a runner whose broker died before handing it a command.
const startTimeout = time.Minute

type runner struct {
	log    *outputLog
	starts chan link.Session
	tried  chan struct{} // closed once the command has started, or failed to
	stops  chan link.StopRequest
	ended  chan struct{}
}

// Run is the whole life of a runner process, and its goroutines end with that.
func Run(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	folder := Folder(dir)
	r := &runner{
		log:    &outputLog{folder: folder},
		starts: make(chan link.Session, 1),
		tried:  make(chan struct{}),
		stops:  make(chan link.StopRequest, 1),
		ended:  make(chan struct{}),
	}
	listener, err := folder.listen()
	if err != nil {
		return err
	}
	defer close(r.ended)
	defer listener.Close()
	go r.serve(listener)

	var session link.Session
	select {
	case session = <-r.starts:
	case <-time.After(startTimeout):
		return errors.New("the broker sent no command")
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGINT)

	status := link.Status{State: link.Running, StartedAt: new(time.Now().UTC())}
	if mine, err := folder.Claim(status); !mine {
		return err
	}
	if cmd, err := start(session, r.log); err != nil {
		status = link.Status{State: link.Failed, Error: err.Error()}
	} else {
		close(r.tried)
		status.State, status.ExitCode = link.Exited, new(cmd.wait(signals, r.stops))
	}
	status.EndedAt = new(time.Now().UTC())
	for { // hold the exit code for as long as the disk is full
		if err := folder.Finish(status); !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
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
	if json.NewDecoder(conn).Decode(&req) != nil {
		return
	}
	hungUp := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		close(hungUp)
	}()
	var done <-chan struct{}
	switch {
	case req.Start != nil:
		offer(r.starts, *req.Start)
		done = r.tried
	case req.Stop != nil:
		offer(r.stops, *req.Stop)
		return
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
