package broker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/regent/regent/broker/runner"
)

const (
	sparesDir = "spares"
	// runnerTimeout is how long a runner may take to listen, or to start a command.
	runnerTimeout = 12 * time.Second
	// refillAfter leaves the CPU to a command's first moments.
	refillAfter = 25 * time.Millisecond
	retrySpare  = 5 * time.Second
)

// spares starts runners in tmux, and keeps one waiting so that a launch need not.
type spares struct {
	tmux    tmux
	command []string
	ready   chan *runner.Spare
}

func newSpares(server tmux, command []string) (*spares, error) {
	// Those of an earlier broker ended with it. One that was just then given a
	// job finds its socket gone, and leaves the job to be given again.
	dir := filepath.Join(server.dir, sparesDir)
	_ = os.RemoveAll(dir)
	return &spares{server, command, make(chan *runner.Spare)}, os.MkdirAll(dir, 0o700)
}

func (p *spares) keepOne(ctx context.Context) {
	for ctx.Err() == nil {
		pause := retrySpare // a launch reports what is wrong
		if spare, err := p.start(ctx); err == nil {
			select {
			case p.ready <- spare:
			case <-ctx.Done():
				spare.Dismiss()
			}
			pause = refillAfter
		}
		sleep(ctx, pause)
	}
}

func (p *spares) take(ctx context.Context) (*runner.Spare, error) {
	select {
	case spare := <-p.ready:
		return spare, nil
	default:
		return p.start(ctx)
	}
}

func (p *spares) start(ctx context.Context) (*runner.Spare, error) {
	ctx, cancel := context.WithTimeout(ctx, runnerTimeout)
	defer cancel()
	name := fmt.Sprintf("spare-%016x", rand.Uint64()) // no session's ID has a dash
	socket := filepath.Join(sparesDir, name)
	if err := p.tmux.start(ctx, name, append(slices.Clone(p.command), socket)); err != nil {
		return nil, err
	}
	spare, err := backoff.Retry(ctx, func() (*runner.Spare, error) { return runner.Engage(ctx, filepath.Join(p.tmux.dir, socket)) },
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 1.1, MaxInterval: 50 * time.Millisecond}))
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s did not start in tmux within %s", p.command[0], runnerTimeout)
	}
	return spare, err
}
