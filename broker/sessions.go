package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
)

const (
	sessionsDir   = "sessions"
	maxOutputWait = time.Minute
)

// sessionID is what may become a folder's and a tmux session's name.
var sessionID = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

// sessions launches commands and reports what becomes of them.
type sessions struct {
	ctx    context.Context // the broker's: a launch is finished even if its leader is not there to hear
	tasks  *sync.WaitGroup
	dir    string
	rules  runner.Rules
	spares *spares
	tmux   tmux
	store  *store
	log    *slog.Logger
	diffs  chan struct{} // a turn for each worktree that is being compared

	mu      sync.Mutex
	busy    map[string]chan struct{} // closed when the latest turn at that session ends
	watched map[attempt]bool
}

func (s *sessions) folder(id string) (runner.Folder, error) {
	if !sessionID.MatchString(id) {
		return "", fmt.Errorf("%.70q is not a session ID", id)
	}
	return runner.Folder(filepath.Join(s.dir, sessionsDir, id)), nil
}

func (s *sessions) launch(_ context.Context, session link.Session) (struct{}, error) {
	if len(session.Command) == 0 {
		return struct{}{}, errors.New("the session has no command")
	}
	s.loseJournal(session.ID) // does nothing in a release
	unclaimed := func(folder runner.Folder) (bool, error) {
		status, err := folder.Status()
		return err == nil && status.Attempt < session.Attempt, err
	}
	return struct{}{}, s.act(attempt{session.ID, session.Attempt}, func(folder runner.Folder, state link.State) error {
		if state == link.Running {
			return s.store.retell(0, session.ID)
		}
		if open, err := unclaimed(folder); !open {
			return err
		}
		defer s.store.announce()
		session.Env = environment(session, s.rules.Account)
		var failure error
		// The spare may have died while it waited. Should it only be slow, the
		// claim still lets just one of the two run the command.
		for _, obtain := range []func(context.Context) (*runner.Spare, error){s.spares.take, s.spares.start} {
			failure = s.hand(obtain, runner.Job{Session: session, Folder: folder, Rules: s.rules, Env: accountEnv(s.rules.Account)})
			if open, err := unclaimed(folder); !open || s.ctx.Err() != nil {
				return cmp.Or(err, s.ctx.Err())
			}
		}
		failure = cmp.Or(failure, errors.New("the runner ended before it started the command"))
		_, err := folder.Claim(link.Status{Attempt: session.Attempt, State: link.Failed, EndedAt: new(time.Now().UTC()), Error: failure.Error()})
		return err
	})
}

func (s *sessions) hand(obtain func(context.Context) (*runner.Spare, error), job runner.Job) error {
	spare, err := obtain(s.ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, runnerTimeout)
	defer cancel()
	return spare.Start(ctx, job)
}

func (s *sessions) stop(ctx context.Context, stop link.StopRequest) (struct{}, error) {
	return struct{}{}, s.act(attempt{stop.ID, stop.Attempt}, func(folder runner.Folder, state link.State) error {
		if state == link.Pending {
			if mine, err := folder.Claim(link.Status{Attempt: stop.Attempt, State: link.Cancelled, EndedAt: new(time.Now().UTC())}); mine || err != nil {
				return err
			}
		}
		if err := folder.Stop(ctx, stop); !errors.Is(err, runner.ErrGone) {
			return err
		}
		return nil
	})
}

// forget leaves the ID in the journal, so that it is still never run again.
func (s *sessions) forget(_ context.Context, id string) (link.Forgotten, error) {
	folder, err := s.folder(id)
	if err != nil {
		return link.Forgotten{}, err
	}
	defer s.takeTurn(id)()
	if status, err := s.store.status(id); err != nil || !status.State.Final() {
		return link.Forgotten{}, err
	}
	forgotten, err := s.clearWorktree(id, folder)
	if err != nil {
		return forgotten, err
	}
	return forgotten, os.RemoveAll(string(folder))
}

// act runs fn with an attempt's state by the journal, unless it is over.
// Then its end is reported again, for a leader whose database has lost it.
func (s *sessions) act(a attempt, fn func(runner.Folder, link.State) error) error {
	folder, err := s.folder(a.id)
	if err != nil {
		return err
	} else if a.number < 1 {
		return errors.New("attempts count from 1")
	}
	defer s.takeTurn(a.id)()
	status, err := s.store.status(a.id)
	if err != nil {
		return err
	}
	if status.Attempt < a.number {
		status = link.Status{Attempt: a.number, State: link.Pending}
	}
	if status.Attempt > a.number || status.State.Final() {
		return s.store.retell(0, a.id)
	}
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return err
	}
	failure := fn(folder, status.State)
	written, err := folder.Status()
	if status.State == link.Running || err == nil && written.Attempt >= a.number {
		s.watch(a, folder)
		return failure
	}
	return cmp.Or(failure, err) // on which the leader asks again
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

func (s *sessions) output(ctx context.Context, in link.OutputRequest) (link.Output, error) {
	folder, err := s.folder(in.ID)
	if err != nil {
		return link.Output{}, err
	}
	if in.Last > 0 {
		in.Offset = max(in.Offset, folder.OutputEnd()-in.Last)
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
