package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/regent/regent/broker/link"
)

// engageTimeout ends a runner whose broker died before finding it.
const engageTimeout = 20 * time.Second

// Job is all that a runner is told.
type Job struct {
	Session link.Session `json:"session"`
	Folder  Folder       `json:"folder"`
	Rules   Rules        `json:"rules"`
	// Env is what any program gets there, before the session's own variables.
	Env map[string]string `json:"env"`
}

// Spare is a runner that has no job yet. It ends with the process that engaged
// it, so it is never given a job by a broker of another version.
type Spare struct{ conn net.Conn }

// Engage takes hold of the new runner at socket.
func Engage(ctx context.Context, socket string) (*Spare, error) {
	conn, err := dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	return &Spare{conn}, nil
}

// Start gives the runner its job, and returns once it has tried the command or
// has ended. The job's folder says which.
func (s *Spare) Start(ctx context.Context, job Job) error {
	complaint, err := exchange(ctx, s.conn, job)
	if len(complaint) > 0 {
		return errors.New(string(complaint))
	}
	return err
}

// Dismiss ends the runner.
func (s *Spare) Dismiss() { _ = s.conn.Close() }

func awaitJob(listener *net.UnixListener) (job Job, broker net.Conn, err error) {
	// A type's first trip through encoding/json is slow, so it is made while waiting.
	if blank, err := json.Marshal(job); err == nil {
		_ = json.Unmarshal(blank, &job)
		_, _ = json.Marshal(record{})
	}
	_ = listener.SetDeadline(time.Now().Add(engageTimeout))
	if broker, err = listener.Accept(); err == nil {
		err = json.NewDecoder(broker).Decode(&job)
	}
	if err != nil {
		return job, nil, fmt.Errorf("the broker sent no job: %w", err)
	}
	return job, broker, listener.SetDeadline(time.Time{})
}
