package broker

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"

	"go.etcd.io/bbolt"

	"github.com/regent/regent/broker/link"
)

// These keep a frame and the leader's transaction small.
const (
	eventBatch = 200
	eventBytes = 1 << 20
)

// attempt names one launch.
type attempt struct {
	id     string
	number int
}

func journalled(tx *bbolt.Tx, id string) (status link.Status, err error) {
	if data := tx.Bucket(journalBucket).Get([]byte(id)); data != nil {
		err = json.Unmarshal(data, &status)
		return status, err
	}
	return spent(tx, id), nil
}

func journal(tx *bbolt.Tx, id string, status link.Status) error {
	data, err := json.Marshal(status)
	if err != nil {
		return err
	}
	if running := tx.Bucket(runningBucket); status.State.Final() {
		err = errors.Join(running.Delete([]byte(id)), tx.Bucket(metaBucket).Delete([]byte(notesKey(attempt{id, status.Attempt}))))
	} else {
		err = running.Put([]byte(id), []byte{})
	}
	return errors.Join(err, tx.Bucket(journalBucket).Put([]byte(id), data))
}

func spool(tx *bbolt.Tx, event link.Event) error {
	bucket := tx.Bucket(spoolBucket)
	offset, err := bucket.NextSequence()
	if err != nil {
		return err
	}
	event.Offset = link.Offset(offset)
	data, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return bucket.Put(offsetKey(event.Offset), data)
}

// status returns what the journal says of a session, which for a new one is
// the zero value.
func (s *store) status(id string) (status link.Status, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		status, err = journalled(tx, id)
		return err
	})
	return status, err
}

// unfinished returns the attempts that were last reported as running.
func (s *store) unfinished() (running []attempt, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(runningBucket).ForEach(func(id, _ []byte) error {
			status, err := journalled(tx, string(id))
			running = append(running, attempt{string(id), status.Attempt})
			return err
		})
	})
	return running, err
}

// report journals a session's new status and spools its event as one change,
// so each is reported once however often it is observed.
func (s *store) report(id string, status link.Status) error {
	defer s.announce()
	return s.db.Update(func(tx *bbolt.Tx) error {
		if before, err := journalled(tx, id); err != nil || status.State == link.Pending || !status.Follows(before) {
			return err
		}
		return errors.Join(spool(tx, link.Event{Session: id, Status: status}), journal(tx, id, status))
	})
}

func (s *store) announce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.spooled)
	s.spooled = make(chan struct{})
}

// nextReport returns a channel that the next launch or report closes.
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
		cursor, size := tx.Bucket(spoolBucket).Cursor(), 0
		for key, data := cursor.Seek(offsetKey(offset + 1)); key != nil && len(events) < eventBatch && size < eventBytes; key, data = cursor.Next() {
			var event link.Event
			if err := json.Unmarshal(data, &event); err != nil {
				return err
			}
			events, size = append(events, event), size+len(data)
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
