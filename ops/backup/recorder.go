package backup

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/backup/record"
	"github.com/regent/regent/ops/backup/target"
)

const (
	// recordEvery is about the longest that an acknowledged revocation waits to be sent.
	recordEvery = 250 * time.Millisecond
	// announceEvery is how stale the record can look while nothing is revoked.
	announceEvery = 5 * time.Minute
	recordRetry   = 5 * time.Second
	recordTimeout = 30 * time.Second
	recordBatch   = 1000
)

// keepRecords gives each target a goroutine, so that one that is down holds up
// no other. It returns when the targets change.
func (s *Service) keepRecords(ctx context.Context, term *authority.Term) error {
	const sql = `SELECT address FROM backup_targets ORDER BY address`
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	written, err := term.Watch(ctx, "backup_targets")
	if err != nil {
		return err
	}
	addresses, err := authority.Values[target.Address](ctx, s.db, sql)
	if err != nil {
		return err
	}
	changed := errors.New("the targets may have changed")
	for _, address := range addresses {
		group.Go(func() error { return s.keepRecord(ctx, term, address) })
	}
	group.Go(func() error {
		for awaitWrite(ctx, written) {
			if now, err := authority.Values[target.Address](ctx, s.db, sql); err != nil || !slices.Equal(now, addresses) {
				return changed
			}
		}
		return nil
	})
	if err := group.Wait(); !errors.Is(err, changed) {
		return err
	}
	return nil
}

func (s *Service) keepRecord(ctx context.Context, term *authority.Term, address target.Address) error {
	written, err := term.Watch(ctx, "revocations")
	if err != nil {
		return err
	}
	var announced time.Time
	for wait := time.Duration(0); cluster.Rest(ctx, wait); {
		now := time.Now()
		batch, err := authority.All[record.Revocation](ctx, s.db, `SELECT id, at, kind, key FROM revocations WHERE unsent <> '{}' AND $1 = ANY(unsent) ORDER BY at LIMIT $2`, address, recordBatch)
		if err != nil {
			return err
		}
		if wait = recordEvery; len(batch) == 0 && now.Sub(announced) < announceEvery {
			awaitWrite(ctx, written)
			wait -= time.Since(now)
			continue
		}
		failure := s.send(ctx, term, address, batch, now.UTC())
		if announced = now; failure != nil {
			announced, wait = time.Time{}, recordRetry
		}
		err = term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
			if failure == nil {
				tx.Queue(`UPDATE revocations SET unsent = array_remove(unsent, $1) WHERE id IN (SELECT id FROM json_to_recordset($2) AS r (id text))`, address, batch)
				recordAlert.Clear(tx, string(address))
				return nil
			}
			used, err := authority.Values[bool](ctx, tx, `SELECT true FROM backup_targets WHERE address = $1 FOR KEY SHARE`, address)
			if len(used) > 0 {
				alert(tx, recordAlert, address, "Revocations cannot be recorded in %s, so a restore from there would miss them. `regent backup create` shows the cause.", address)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitWrite reports false once ctx has ended. It does not wait for ever, since a
// commit in doubt may land after it was told of.
func awaitWrite(ctx context.Context, written <-chan struct{}) bool {
	select {
	case <-written:
	case <-cluster.Around(recordRetry):
	}
	return ctx.Err() == nil
}

// send appends a batch that was read at the given time.
func (s *Service) send(ctx context.Context, term *authority.Term, address target.Address, batch []record.Revocation, at time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	signer := s.node.Keys().BackupSigner()
	t, err := s.open(ctx, s.db, address)
	if err == nil && len(batch) > 0 {
		err = record.Append(ctx, t, signer, batch)
	}
	if err != nil || len(batch) == recordBatch {
		return err
	}
	return record.Announce(ctx, t, signer, record.Generation{Generation: term.Authority().Generation, Cluster: s.node.Roster().Cluster, CompleteAt: at})
}
