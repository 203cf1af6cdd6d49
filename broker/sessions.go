package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
)

const (
	sessionsDir = "sessions"
	// runnerTimeout is how long a new runner may take to listen.
	runnerTimeout = 15 * time.Second
	maxOutputWait = time.Minute
)

// sessionID is what may become a folder's and a tmux session's name.
var sessionID = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

// sessions launches commands and reports what becomes of them.
type sessions struct {
	ctx    context.Context // the broker's: a launch is finished even if its leader is not there to hear
	tasks  *sync.WaitGroup
	dir    string
	runner []string
	tmux   tmux
	store  *store
	log    *slog.Logger

	mu      sync.Mutex
	busy    map[string]chan struct{} // closed when the latest turn at that session ends
	watched map[string]bool
}

func (s *sessions) folder(id string) (runner.Folder, error) {
	if !sessionID.MatchString(id) {
		return "", fmt.Errorf("%.70q is not a session ID", id)
	}
	return runner.Folder(filepath.Join(s.dir, sessionsDir, id)), nil
}

// resume picks up the sessions of an earlier broker process.
func (s *sessions) resume() error {
	states, err := s.store.unfinished()
	for id, state := range states {
		s.watch(id, runner.Folder(filepath.Join(s.dir, sessionsDir, id)), state)
	}
	return err
}

func (s *sessions) launch(_ context.Context, session link.Session) (struct{}, error) {
	if len(session.Command) == 0 {
		return struct{}{}, errors.New("the session has no command")
	}
	return struct{}{}, s.act(session.ID, func(folder runner.Folder, before link.State) error {
		if status, err := folder.Status(); err != nil || status.State != link.Pending || before == link.Running {
			return err
		}
		failure := s.start(folder, session, before != "")
		if s.ctx.Err() != nil {
			return s.ctx.Err()
		}
		if status, err := folder.Status(); err != nil || status.State != link.Pending {
			return err
		}
		if failure == nil {
			failure = errors.New("the runner ended before it started the command")
		}
		_, err := folder.Claim(link.Status{State: link.Failed, EndedAt: new(time.Now().UTC()), Error: failure.Error()})
		return err
	})
}

func (s *sessions) stop(ctx context.Context, stop link.StopRequest) (struct{}, error) {
	return struct{}{}, s.act(stop.ID, func(folder runner.Folder, _ link.State) error {
		if mine, err := folder.Claim(link.Status{State: link.Cancelled, EndedAt: new(time.Now().UTC())}); mine || err != nil {
			return err
		}
		if err := folder.Stop(ctx, stop); !errors.Is(err, runner.ErrGone) {
			return err
		}
		return nil
	})
}

// act journals a session and then runs fn, unless the session is over. before is
// what the journal said of it, if anything.
func (s *sessions) act(id string, fn func(folder runner.Folder, before link.State) error) error {
	folder, err := s.folder(id)
	if err != nil {
		return err
	}
	defer s.takeTurn(id)()
	before, err := s.store.accept(id)
	if err != nil || before.Final() {
		return err
	}
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return err
	}
	defer s.watch(id, folder, before)
	return fn(folder, before)
}

// takeTurn keeps two leaders' commands for one session from interleaving.
func (s *sessions) takeTurn(id string) (end func()) {
	mine := make(chan struct{})
	s.mu.Lock()
	previous := s.busy[id]
	s.busy[id] = mine
	s.mu.Unlock()
	if previous != nil {
		<-previous
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.busy[id] == mine {
			delete(s.busy, id)
		}
		close(mine)
	}
}

func (s *sessions) start(folder runner.Folder, session link.Session, retry bool) error {
	env := inheritedEnv()
	maps.Copy(env, session.Env)
	env["REGENT_SESSION"] = session.ID
	session.Env = env

	ctx, cancel := context.WithTimeout(s.ctx, runnerTimeout)
	defer cancel()
	if retry { // an earlier broker may have left a runner waiting
		if err := folder.Start(ctx, session); !errors.Is(err, runner.ErrGone) {
			return err
		}
		_ = s.tmux.kill(ctx, session.ID)
	}
	if err := s.tmux.start(ctx, session.ID, append(slices.Clone(s.runner), filepath.Join(sessionsDir, session.ID))); err != nil {
		return err
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, folder.Start(ctx, session) },
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 500 * time.Microsecond, Multiplier: 1.1, MaxInterval: 50 * time.Millisecond}))
	if err != nil {
		return fmt.Errorf("the runner did not start in tmux: %w", err)
	}
	return nil
}

// watch reports on a session that has been claimed, until it ends.
func (s *sessions) watch(id string, folder runner.Folder, journalled link.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if status, err := folder.Status(); s.watched[id] || err == nil && status.State == link.Pending && journalled != link.Running {
		return
	}
	s.watched[id] = true
	s.tasks.Go(func() {
		_, _ = backoff.Retry(s.ctx, func() (struct{}, error) { return struct{}{}, s.follow(id, folder) }, // ends with the broker
			backoff.WithMaxElapsedTime(0),
			backoff.WithNotify(func(err error, _ time.Duration) { s.log.Warn("cannot follow a session", "session", id, "error", err) }))
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watched, id)
	})
}

func (s *sessions) follow(id string, folder runner.Folder) error {
	for gone := false; ; {
		status, err := folder.Status()
		if err != nil {
			return err
		}
		if gone && !status.State.Final() {
			status.State, status.EndedAt = link.Lost, new(time.Now().UTC())
			status.Error = "it ended without an exit code: the machine restarted, or its runner was killed"
			_ = folder.Finish(status) // for readers of its output; the journal is what counts
		}
		if err := s.store.report(id, status); err != nil || status.State.Final() {
			return err
		}
		err = folder.AwaitEnd(s.ctx)
		if gone = errors.Is(err, runner.ErrGone); err != nil && !gone {
			return err
		}
	}
}

func (s *sessions) output(ctx context.Context, in link.OutputRequest) (link.Output, error) {
	folder, err := s.folder(in.ID)
	if err != nil {
		return link.Output{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(in.WaitSeconds)*time.Second, maxOutputWait))
	defer cancel()
	for {
		spooled := s.store.nextReport()
		status, err := folder.Status() // first: after a final one, no output is added
		if err != nil {
			return link.Output{}, err
		}
		offset, data, err := folder.ReadOutput(max(in.Offset, 0))
		if ended := status.State.Final(); err != nil || len(data) > 0 || ended || ctx.Err() != nil {
			return link.Output{Offset: offset, Data: data, Ended: ended && len(data) == 0}, err
		}
		if status.State == link.Pending || folder.AwaitOutput(ctx, offset) != nil {
			select { // it has yet to start, or its end has yet to be noticed
			case <-spooled:
			case <-ctx.Done():
			}
		}
	}
}
