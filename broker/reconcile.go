package broker

import (
	"context"
	"encoding/json"

	"go.etcd.io/bbolt"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
)

// followLeader sets what a leader has on record against what this machine has
// seen, and then feeds it the spool.
//
// The spool alone keeps the two equal, unless the database or this folder has
// been put back to an older copy.
func (s *sessions) followLeader(ctx context.Context, record link.Following, leader *link.Stream) error {
	var found differences
	err := s.store.db.View(func(tx *bbolt.Tx) (err error) {
		found, err = compare(tx, record)
		return err
	})
	if err == nil && (found.spoolBehind || len(found.untold) > 0) {
		err = s.store.retell(record.Committed, found.untold...)
	}
	if err != nil {
		return err
	}
	for _, a := range found.unheard {
		err := s.act(a, func(folder runner.Folder, _ link.State) error {
			s.watch(a, folder)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return s.store.sendEvents(ctx, record.Committed, leader)
}

type differences struct {
	spoolBehind bool      // the leader has committed offsets that the spool has yet to give out
	untold      []string  // sessions with news that the leader lacks, and the spool too
	unheard     []attempt // running by the leader's record, and not by the journal
}

func compare(tx *bbolt.Tx, record link.Following) (found differences, _ error) {
	found.spoolBehind = tx.Bucket(spoolBucket).Sequence() < uint64(record.Committed)
	coming := map[string]bool{}
	cursor := tx.Bucket(spoolBucket).Cursor()
	for key, data := cursor.Seek(offsetKey(record.Committed + 1)); key != nil; key, data = cursor.Next() {
		var event link.Event
		if err := json.Unmarshal(data, &event); err != nil {
			return found, err
		}
		coming[event.Session] = coming[event.Session] || event.Note == nil
	}
	for _, wanted := range record.Unfinished {
		seen, err := journalled(tx, wanted.ID)
		if err != nil {
			return found, err
		}
		recorded := link.Status{Attempt: wanted.Attempt, State: wanted.State}
		if seen.Follows(recorded) && !coming[wanted.ID] {
			found.untold = append(found.untold, wanted.ID)
		} else if wanted.State == link.Running && recorded.Follows(seen) {
			found.unheard = append(found.unheard, attempt{wanted.ID, wanted.Attempt})
		}
	}
	return found, nil
}

// retell spools the journal's status of each session again, beyond committed.
func (s *store) retell(committed link.Offset, ids ...string) error {
	defer s.announce()
	return s.db.Update(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(spoolBucket)
		if err := bucket.SetSequence(max(bucket.Sequence(), uint64(committed))); err != nil {
			return err
		}
		for _, id := range ids {
			status, err := journalled(tx, id)
			if err == nil {
				err = spool(tx, link.Event{Session: id, Status: status})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// The commands below are for a leader whose database has gone back.

func (s *sessions) survivors(context.Context, struct{}) (ids []string, _ error) {
	attempts, err := s.store.unfinished()
	for _, a := range attempts {
		if status, err := s.store.status(a.id); err != nil {
			return nil, err
		} else if status.State == link.Running {
			ids = append(ids, a.id)
		}
	}
	return ids, err
}

func (s *sessions) retell(_ context.Context, id string) (struct{}, error) {
	return struct{}{}, s.store.retell(0, id)
}

func (s *sessions) recall(_ context.Context, ids []string) (map[string]link.Status, error) {
	had := map[string]link.Status{}
	for _, id := range ids {
		if status, err := s.store.status(id); err != nil {
			return nil, err
		} else if status.Attempt > 0 {
			had[id] = status
		}
	}
	return had, nil
}
