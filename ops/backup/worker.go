package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/ops/backup/target"
)

const (
	// keepFailures is how long a failure is listed, and its files are looked for.
	keepFailures = 7 * 24 * time.Hour
	pruneTimeout = 5 * time.Minute
)

// takeAll takes one backup at a time, until none is wanted.
func (s *Service) takeAll(ctx context.Context, term *authority.Term) error {
	for {
		b, err := authority.One[Backup](ctx, s.db, `SELECT * FROM backups WHERE finished_at IS NULL ORDER BY requested_at LIMIT 1`)
		switch {
		case errors.Is(err, authority.ErrNoRows):
			if requested, err := s.requestDue(ctx, term); !requested {
				return err
			}
			continue
		case err != nil:
		case b.State == "running" || b.Generation != term.Authority().Generation.ID:
			err = term.Exec(ctx, `UPDATE backups SET state = 'interrupted', error = 'the leader changed', finished_at = now() WHERE id = $1 AND finished_at IS NULL`, b.ID)
			s.finished.Notify()
		default:
			err = s.take(ctx, term, b)
		}
		if err != nil {
			return err
		}
	}
}

func (s *Service) requestDue(ctx context.Context, term *authority.Term) (bool, error) {
	targets, err := authority.All[Target](ctx, s.db, selectTargets+` WHERE EXISTS (SELECT FROM backup_kit)`)
	i := slices.IndexFunc(targets, func(t Target) bool {
		return t.Due(time.Now(), orElse(t.LastGood, time.Time{}), orElse(t.LastFailure, time.Time{}))
	})
	if i < 0 {
		return false, err
	}
	err = term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		b, err := request(ctx, tx, term, targets[i].Address, true)
		tx.Audit(s.entry("backup.create", b))
		return err
	})
	return err == nil, err
}

func (s *Service) entry(action string, b Backup) authority.Entry {
	return authority.Entry{Actor: "main " + s.node.Self().Name, Action: action, Subject: string(b.ID)}
}

func (s *Service) take(ctx context.Context, term *authority.Term, b Backup) error {
	err := term.Exec(ctx, `UPDATE backups SET state = 'running' WHERE id = $1`, b.ID)
	if err != nil {
		return err
	}
	m, failure := s.capture(ctx, term, b)
	err = term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		tx.Wake(s.finished.Notify)
		if failure != nil {
			why := authority.Storable(failure.Error(), 1000)
			tx.Queue(`UPDATE backups SET state = 'failed', error = $2, finished_at = now() WHERE id = $1`, b.ID, why)
			tx.Audit(s.entry("backup.failed", b))
			alert(tx, failedAlert, b.Target, "The backup to %s failed: %s", b.Target, why)
		} else {
			tx.Queue(markGood, b.ID, m.Size, m.TakenAt)
			tx.Audit(s.entry("backup.good", b))
			failedAlert.Clear(tx, string(b.Target))
			staleAlert.Clear(tx, string(b.Target))
		}
		return nil
	})
	if err != nil || failure != nil {
		return err
	}
	return s.prune(ctx, term, b.Target)
}

const markGood = `UPDATE backups SET state = 'good', bytes = $2, taken_at = $3, finished_at = now() WHERE id = $1`

// prune deletes the scheduled backups that retention lets go, and what failures
// have left. It knows files only by this generation's rows, never by a listing.
func (s *Service) prune(ctx context.Context, term *authority.Term, address target.Address) error {
	ctx, cancel := context.WithTimeout(ctx, pruneTimeout)
	defer cancel()
	settings, err := authority.One[Target](ctx, s.db, selectTargets+` WHERE address = $1`, address)
	if err != nil {
		return err
	}
	own, err := authority.All[Backup](ctx, s.db, `SELECT * FROM backups WHERE target = $1 AND generation = $2 AND finished_at IS NOT NULL
		AND (scheduled OR state <> 'good') ORDER BY state <> 'good', taken_at DESC`, address, term.Authority().Generation.ID)
	if err != nil {
		return err
	}
	var taken []time.Time
	for _, b := range own {
		if b.State == Good {
			taken = append(taken, *b.TakenAt)
		}
	}
	keep := settings.Keep(taken)
	t, err := s.open(ctx, s.db, address)
	for i, b := range own {
		if err == nil && b.State == Good && !keep[i] { // first, so that after a crash a part of it does not count as good
			b.State, err = Expired, term.Exec(ctx, `UPDATE backups SET state = 'expired' WHERE id = $1`, b.ID)
		}
		if err == nil && b.State != Good {
			err = s.discard(ctx, term, t, b)
		}
	}
	return err
}

func (s *Service) discard(ctx context.Context, term *authority.Term, t target.Target, b Backup) error {
	// The manifest goes first, so that no part of a backup passes for the whole.
	for _, name := range []string{b.ID.ManifestName(), b.ID.DataName()} {
		if err := t.Delete(ctx, name); err != nil {
			return fmt.Errorf("prune %s: %w", b.Target, err)
		}
	}
	if b.State != Expired && time.Since(b.RequestedAt) < keepFailures {
		return nil
	}
	return term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		tx.Queue(`DELETE FROM backups WHERE id = $1`, b.ID)
		tx.Audit(s.entry("backup.prune", b))
		return nil
	})
}
