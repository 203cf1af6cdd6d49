package broker

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
)

// resume picks up the sessions of an earlier broker process. One that it
// claimed and never reported is still pending for the leader, who sends it again.
func (s *sessions) resume() error {
	running, err := s.store.unfinished()
	if err != nil {
		return err
	}
	for _, a := range running {
		folder, err := s.folder(a.id)
		if err != nil {
			return err
		}
		s.watch(a, folder)
	}
	return nil
}

// watch reports on an attempt until it ends. The attempt must have been claimed,
// or be known to have run: one that has yet to start would be taken for lost.
func (s *sessions) watch(a attempt, folder runner.Folder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watched[a] {
		return
	}
	s.watched[a] = true
	s.tasks.Go(func() {
		_, _ = backoff.Retry(s.ctx, func() (struct{}, error) { return struct{}{}, s.follow(s.ctx, a, folder) }, // ends with the broker
			backoff.WithMaxElapsedTime(0),
			backoff.WithNotify(func(err error, _ time.Duration) { s.log.Warn("cannot follow a session", "session", a.id, "error", err) }))
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watched, a)
	})
}

func (s *sessions) follow(ctx context.Context, a attempt, folder runner.Folder) error {
	if spare, _ := folder.Spare(); spare != "" {
		_ = s.tmux.rename(ctx, spare, a.id) // it may have ended, or have its name already
	}
	for gone, reported := false, false; ; {
		status, err := folder.Status()
		if err != nil {
			return err
		}
		if status.Attempt < a.number { // the folder was deleted, or is an old copy
			status = link.Status{Attempt: a.number, State: link.Running}
		}
		if gone && !status.State.Final() {
			status.State, status.EndedAt = link.Lost, new(time.Now().UTC())
			status.Error = "it ended without an exit code: the machine restarted, or its runner was killed"
			if err := errors.Join(os.MkdirAll(string(folder), 0o700), folder.Finish(status)); err != nil {
				return err
			}
		}
		stored, err := s.store.relay(a, folder) // after the status is read, so that no note follows its end
		if err != nil {
			return err
		}
		if status.StartedAt != nil && !reported || status.State.Final() {
			if err := s.store.report(a.id, status); err != nil || status.State.Final() {
				return err
			}
			reported = true
		}
		err = folder.AwaitNotes(ctx, stored)
		if gone = errors.Is(err, runner.ErrGone); err != nil && !gone {
			return err
		}
	}
}
