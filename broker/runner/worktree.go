package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/regent/regent/broker/worktree"
)

// checkoutTimeout is for a large repository, behind other launches.
const checkoutTimeout = 10 * time.Minute

// Worktree returns the keeper of the folder's worktree. Git gets only env.
func (f Folder) Worktree(regent string, env map[string]string, account *Account) worktree.Keeper {
	return worktree.Keeper{Folder: string(f), Regent: regent, Env: pairs(env), Account: account.credential()}
}

// workplace returns the folder in which the job's command starts.
func (job Job) workplace() (string, error) {
	if job.Session.Checkout == nil {
		return job.Session.Dir, nil
	}
	checkout := *job.Session.Checkout
	var err error
	if checkout.Repository, err = job.Rules.enter(checkout.Repository); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), checkoutTimeout, errors.New("it took over ten minutes"))
	defer cancel()
	path, err := job.Folder.Worktree(os.Args[0], job.Env, job.Rules.Account).Prepare(ctx, job.Session.ID, checkout)
	return filepath.Join(path, job.Session.Dir), err
}

func (a *Account) credential() *syscall.Credential {
	if a == nil {
		return nil
	}
	return &syscall.Credential{Uid: a.UID, Gid: a.GID, Groups: a.Groups}
}

func pairs(env map[string]string) []string {
	list := []string{}
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	return list
}
