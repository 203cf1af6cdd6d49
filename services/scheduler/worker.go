package scheduler

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"github.com/regent/regent/authority"
)

const (
	// batchSize bounds a transaction's schedules, and roughly its records. Pause
	// and edit wait for it, and a failover throws it away.
	batchSize = 500
	// headStart is how long before a slot its transaction begins, so that only
	// the commit is left to do when the slot comes.
	headStart = 25 * time.Millisecond
	// longestSleep is below plan.Grace, so that a clock that is set forward
	// does not go unnoticed for long enough to miss a slot.
	longestSleep = 30 * time.Second
	retryAfter   = 200 * time.Millisecond
)

// Worker returns what the leader runs for schedules.
func (s *Service) Worker() authority.Worker {
	return authority.Worker{Name: "scheduler", Every: retryAfter, Urgent: true, Pass: s.keepTime}
}

// keepTime makes a pass whenever something is due or has changed. Holding and
// releasing share its goroutine, so no schedule is held past its machine's return.
func (s *Service) keepTime(ctx context.Context, term *authority.Term) error {
	var machinesChanged, settled <-chan struct{}
	recheck := time.NewTicker(longestSleep)
	defer recheck.Stop()
	for {
		if machinesChanged == nil {
			machinesChanged, settled = s.Links.Changed(), s.settled.Changed()
			if err := s.release(ctx, term); err != nil {
				return err
			}
		}
		changed := s.changed.Changed()
		sleep, err := s.pass(ctx, term)
		if err != nil {
			return err
		}
		select {
		case <-time.After(sleep):
		case <-changed:
		case <-machinesChanged:
			machinesChanged = nil
		case <-settled:
			machinesChanged = nil
		case <-recheck.C:
			machinesChanged = nil
		case <-ctx.Done():
			return nil
		}
	}
}

// pass deals with one batch of what is due, and returns how long nothing else
// is. With nothing due, it only looks at the start of two indexes.
func (s *Service) pass(ctx context.Context, term *authority.Term) (time.Duration, error) {
	const ended = `SELECT schedule_id FROM schedule_runs WHERE open AND outcome NOT IN ('waiting', 'running') ORDER BY schedule_id`
	next, err := authority.Value[*time.Time](ctx, s.DB, `SELECT least(min(wake_at), (SELECT timestamptz 'epoch' FROM (`+ended+` LIMIT 1) e)) FROM schedules`)
	if err != nil || next == nil {
		return longestSleep, err
	}
	now := time.Now().UTC()
	early := next.Sub(now)
	if early > headStart {
		return early - headStart, nil
	}
	now, due := later(now, *next), time.Now().Add(early)
	return 0, term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		entries, err := lock(ctx, tx, `id = ANY(ARRAY((SELECT id FROM schedules WHERE wake_at <= $1 ORDER BY wake_at LIMIT $2) UNION (`+ended+` LIMIT $2)))`, now, batchSize)
		if err != nil {
			return err
		}
		if err := s.advance(ctx, tx, entries, now); err != nil {
			return err
		}
		sleepUntil(due)
		return nil
	})
}

// sleepUntil blocks in the kernel, since Go's timers fire up to a millisecond
// late, which is longer than the commit takes.
func sleepUntil(t time.Time) {
	for left := time.Until(t); left > 0; left = time.Until(t) {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(left)))) // a signal only cuts it short
	}
}
