//go:build controls

package broker

import (
	"os"

	"go.etcd.io/bbolt"
)

// loseJournal is a negative control of `regent qualify cluster`. It forgets that
// a session has run, in the journal and in the claim that backs it.
func (s *sessions) loseJournal(id string) {
	if folder, err := s.folder(id); err == nil && os.Getenv("REGENT_WITHOUT") == "journal" {
		defer s.takeTurn(id)()
		_ = s.store.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(journalBucket).Delete([]byte(id)) })
		_ = os.RemoveAll(string(folder))
	}
}
