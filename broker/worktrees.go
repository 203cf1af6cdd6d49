package broker

import (
	"context"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
	"github.com/regent/regent/broker/worktree"
)

const (
	// changesTimeout is within what a main waits, so that it hears the cause.
	changesTimeout = 25 * time.Second
	// removeTimeout is generous, since a removal that is cut short leaves half a worktree.
	removeTimeout = 10 * time.Minute
	// concurrentDiffs keeps those who look from slowing those who work.
	concurrentDiffs = 4
)

func (s *sessions) worktree(folder runner.Folder) worktree.Keeper {
	return folder.Worktree(s.spares.command[0], accountEnv(s.rules.Account), s.rules.Account)
}

func (s *sessions) changes(ctx context.Context, id string) (link.Changes, error) {
	folder, err := s.folder(id)
	if err != nil {
		return link.Changes{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, changesTimeout)
	defer cancel()
	select {
	case s.diffs <- struct{}{}:
		defer func() { <-s.diffs }()
		return s.worktree(folder).Changes(ctx)
	case <-ctx.Done():
		return link.Changes{}, ctx.Err()
	}
}

// clearWorktree says where a session's worktree stays, if it must. It says so again
// to a leader that missed the answer, when the folder has gone.
func (s *sessions) clearWorktree(id string, folder runner.Folder) (link.Forgotten, error) {
	ctx, cancel := context.WithTimeout(s.ctx, removeTimeout)
	defer cancel()
	key, forgotten := "kept "+id, link.Forgotten{Kept: s.worktree(folder).Remove(ctx)}
	if forgotten.Kept == "" {
		return load[link.Forgotten](s.store, key)
	}
	return forgotten, s.store.save(key, forgotten)
}
