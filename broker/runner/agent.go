package runner

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/regent/regent/broker/agent"
	"github.com/regent/regent/broker/link"
)

// stillWaits is the answer about a permission request that is not over.
const stillWaits link.Outcome = "waits"

// AwaitNotes returns once the agent has notes beyond those stored, or the runner ends.
func (f Folder) AwaitNotes(ctx context.Context, stored int64) error {
	return f.ask(ctx, request{Stored: &stored})
}

// Tell offers the agent a message.
func (f Folder) Tell(ctx context.Context, message link.Message) error {
	return f.ask(ctx, request{Tell: &message})
}

// Answer gives the agent a leader's word on a request, and reports whether that still waits.
func (f Folder) Answer(ctx context.Context, verdict link.Verdict) (waits bool, _ error) {
	_, outcome, err := f.call(ctx, request{Answer: &verdict})
	return outcome == stillWaits, err
}

// attend calls start, which returns the command's input, and follows the command
// if it is an agent. It returns where people's keys are to go.
func (r *runner) attend(job Job, cmd *exec.Cmd, start func() (io.Writer, error)) (io.Writer, error) {
	if job.Session.Agent == nil {
		return start()
	}
	run, err := agent.New(agent.Config{
		Session: job.Session, Folder: string(job.Folder), Regent: os.Args[0], Spool: r.notes, Terminal: r.tty, Listen: listen,
		Finish: func(code int32) {
			r.finished.Store(&code)
			offer(r.stops, link.StopRequest{GraceSeconds: job.Session.GraceSeconds})
		},
	})
	if err != nil {
		return nil, err
	}
	keys := keyboard{entered: run.Entered}
	err = run.Start(cmd, func() (err error) {
		keys.Writer, err = start()
		return err
	})
	if err != nil {
		run.Close()
		return nil, err
	}
	r.agent.Store(run)
	return keys, nil
}

// answerForAgent serves a request that is the agent's, and reports whether it was.
func (r *runner) answerForAgent(conn net.Conn, req request) bool {
	switch run := r.agent.Load(); {
	case run == nil:
	case req.Tell != nil:
		run.Tell(*req.Tell)
	case req.Answer != nil && run.Answer(*req.Answer):
		reply(conn, stillWaits)
	}
	return req.Tell != nil || req.Answer != nil
}

// dismiss has the last word on how an agent ended. One that was told to go, as at
// a shutdown, has not finished its work, however politely it exits.
func (r *runner) dismiss(status *link.Status, signalled bool) {
	run := r.agent.Load()
	if run == nil {
		return
	}
	run.Close()
	if code := r.finished.Load(); code != nil {
		status.ExitCode = code
	} else if signalled && *status.ExitCode == 0 {
		status.State, status.ExitCode, status.Error = link.Lost, nil, "the machine ended it, as at a shutdown"
	}
}

// keyboard tells an agent's Run when a person presses Enter.
type keyboard struct {
	io.Writer
	entered func()
}

func (k keyboard) Write(keys []byte) (int, error) {
	if bytes.ContainsAny(keys, "\r\n") {
		k.entered()
	}
	return k.Writer.Write(keys)
}

// Type is as agent.Terminal says.
func (t *terminal) Type(who link.Writer, fn func(io.Writer)) {
	select {
	case t.typing <- struct{}{}:
		defer func() { <-t.typing }()
		if <-t.opened; t.admit(who) {
			fn(t.command.(keyboard).Writer)
		}
	case <-time.After(readTimeout):
	}
}

// Pastes is as agent.Terminal says.
func (t *terminal) Pastes() bool {
	t.output.Lock()
	defer t.output.Unlock()
	return t.filter.Pastes()
}

// Screen is as agent.Terminal says.
func (t *terminal) Screen() string {
	text, _ := t.pane.run("capture-pane", "-p", "-t", t.pane.id) // then nothing shows
	return text
}
