package broker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/regent/regent/broker/link"
)

// No age makes an ID safe to run again, since a backup of any age can be
// restored. So an old entry of the journal is not dropped, but shrunk to a mark:
// 8 bytes of its ID's hash, its attempt and its exit code. Marks are packed end
// to end, under one more byte of the hash.
const (
	markSize   = 16
	noExitCode = 1 << 31

	// journalLife outlasts the backups that are kept by default.
	journalLife = 400 * 24 * time.Hour
	// firstShrink keeps a start from reading the whole journal.
	firstShrink = 10 * time.Minute
	shrinkBatch = 5000 // launches wait for this transaction
)

var spentBucket = []byte("spent")

func markOf(id string) (key, hash []byte) {
	sum := sha256.Sum256([]byte(id))
	return sum[8:9], sum[:8:8]
}

// spent returns what the latest mark says of a session, or the zero value.
func spent(tx *bbolt.Tx, id string) (status link.Status) {
	key, hash := markOf(id)
	for mark := range slices.Chunk(tx.Bucket(spentBucket).Get(key), markSize) {
		if !bytes.HasPrefix(mark, hash) {
			continue
		}
		status = link.Status{Attempt: int(binary.BigEndian.Uint32(mark[8:])), State: link.Lost, Error: "it ended on this machine over 400 days ago"}
		if code := binary.BigEndian.Uint32(mark[12:]); code != noExitCode {
			status.State, status.ExitCode = link.Exited, new(int32(code))
		}
	}
	return status
}

func spend(tx *bbolt.Tx, id string, status link.Status) error {
	key, mark := markOf(id)
	code := uint32(noExitCode)
	if status.ExitCode != nil {
		code = uint32(*status.ExitCode)
	}
	mark = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(mark, uint32(status.Attempt)), code)
	marks := tx.Bucket(spentBucket)
	return errors.Join(marks.Put(key, slices.Concat(marks.Get(key), mark)), tx.Bucket(journalBucket).Delete([]byte(id)))
}

// keepShrinking shrinks the journal daily.
func (s *sessions) keepShrinking() {
	for wait := firstShrink; sleep(s.ctx, wait); wait = 24 * time.Hour {
		if err := s.shrink(s.ctx, time.Now().Add(-journalLife)); err != nil {
			s.log.Warn("cannot shrink the journal", "error", err)
		}
	}
}

// shrink makes marks of the sessions that ended before the given time, and whose
// files a leader has had deleted.
func (s *sessions) shrink(ctx context.Context, before time.Time) error {
	for next := []byte{}; next != nil && ctx.Err() == nil; {
		err := s.store.db.Update(func(tx *bbolt.Tx) (err error) {
			old, cursor := map[string]link.Status{}, tx.Bucket(journalBucket).Cursor()
			id, data := cursor.Seek(next)
			for read := 0; id != nil && read < shrinkBatch; read++ {
				var status link.Status
				if json.Unmarshal(data, &status) == nil && status.State.Final() && status.EndedAt != nil && status.EndedAt.Before(before) && s.gone(string(id)) {
					old[string(id)] = status
				}
				id, data = cursor.Next()
			}
			next = bytes.Clone(id)
			for id, status := range old {
				err = errors.Join(err, spend(tx, id, status))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sessions) gone(id string) bool {
	folder, err := s.folder(id)
	if err == nil {
		_, err = os.Lstat(string(folder))
	}
	return errors.Is(err, fs.ErrNotExist)
}
