package broker

import (
	"context"
	"encoding/binary"
	"encoding/json"

	"go.etcd.io/bbolt"

	"github.com/regent/regent/broker/link"
)

// eventBatch keeps a frame and the leader's transaction small.
const eventBatch = 200

// accept journals a session's ID, and returns the state that it had there
// before, which is empty if it is new.
func (s *store) accept(id string) (before link.State, err error) {
	err = s.db.Update(func(tx *bbolt.Tx) error {
		journal := tx.Bucket(journalBucket)
		if before = link.State(journal.Get([]byte(id))); before != "" {
			return nil
		}
		return journal.Put([]byte(id), []byte(link.Pending))
	})
	return before, err
}

// unfinished returns the state of each session whose end has not been reported.
func (s *store) unfinished() (map[string]link.State, error) {
	states := map[string]link.State{}
	err := s.db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(journalBucket).ForEach(func(id, state []byte) error {
			if !link.State(state).Final() {
				states[string(id)] = link.State(state)
			}
			return nil
		})
	})
	return states, err
}

// report journals a session's new state and spools its event as one change, so
// each state is reported once however often it is observed.
func (s *store) report(id string, status link.Status) error {
	err := s.db.Update(func(tx *bbolt.Tx) error {
		journal, spool := tx.Bucket(journalBucket), tx.Bucket(spoolBucket)
		if before := link.State(journal.Get([]byte(id))); before.Final() || before == status.State || status.State == link.Pending {
			return nil
		}
		offset, err := spool.NextSequence()
		if err != nil {
			return err
		}
		event, err := json.Marshal(link.Event{Offset: link.Offset(offset), Session: id, Status: status})
		if err != nil {
			return err
		}
		if err := spool.Put(offsetKey(link.Offset(offset)), event); err != nil {
			return err
		}
		return journal.Put([]byte(id), []byte(status.State))
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.spooled)
	s.spooled = make(chan struct{})
	return err
}

// nextReport returns a channel that the next report closes.
func (s *store) nextReport() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spooled
}

// sendEvents feeds a leader the spool from the offset that it has committed.
func (s *store) sendEvents(ctx context.Context, committed link.Offset, leader *link.Stream) error {
	for {
		spooled := s.nextReport()
		events, err := s.eventsAfter(committed)
		if err != nil {
			return err
		}
		if len(events) == 0 {
			select {
			case <-spooled:
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := leader.Send(events); err != nil {
			return err
		}
		if err := leader.Receive(&committed); err != nil {
			return err
		}
		if err := s.trim(committed); err != nil {
			return err
		}
	}
}

func (s *store) eventsAfter(offset link.Offset) (events []link.Event, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		cursor := tx.Bucket(spoolBucket).Cursor()
		for key, data := cursor.Seek(offsetKey(offset + 1)); key != nil && len(events) < eventBatch; key, data = cursor.Next() {
			var event link.Event
			if err := json.Unmarshal(data, &event); err != nil {
				return err
			}
			events = append(events, event)
		}
		return nil
	})
	return events, err
}

func (s *store) trim(committed link.Offset) error {
	return s.db.Update(func(tx *bbolt.Tx) error {
		cursor := tx.Bucket(spoolBucket).Cursor()
		for key, _ := cursor.First(); key != nil && link.Offset(binary.BigEndian.Uint64(key)) <= committed; key, _ = cursor.First() {
			if err := cursor.Delete(); err != nil {
				return err
			}
		}
		return nil
	})
}

func offsetKey(offset link.Offset) []byte { return binary.BigEndian.AppendUint64(nil, uint64(offset)) }
