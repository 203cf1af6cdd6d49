package broker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/regent/regent/broker/link"
)

func TestAShrunkJournalStillRunsNoIDTwice(t *testing.T) {
	dir := t.TempDir()
	store, err := openStore(dir)
	require.NoError(t, err)
	defer store.db.Close()
	s := &sessions{ctx: t.Context(), dir: dir, store: store, busy: map[string]chan struct{}{}} // with no runner to launch in
	now := time.Now()
	old := link.Status{Attempt: 2, State: link.Exited, EndedAt: new(now.Add(-journalLife - time.Hour)), ExitCode: new(int32(7))}
	kept := map[string]link.Status{"filed": old, "recent": {Attempt: 1, State: link.Lost, EndedAt: &now}, "running": {Attempt: 1, State: link.Running}}
	require.NoError(t, os.MkdirAll(filepath.Join(dir, sessionsDir, "filed"), 0o700))
	const count = shrinkBatch + 100
	require.NoError(t, store.db.Update(func(tx *bbolt.Tx) (err error) {
		for i := range count {
			err = errors.Join(err, journal(tx, fmt.Sprintf("old%05d", i), old))
		}
		for id, status := range kept {
			err = errors.Join(err, journal(tx, id, status))
		}
		return errors.Join(err, journal(tx, "stopped", link.Status{Attempt: 1, State: link.Cancelled, EndedAt: old.EndedAt}))
	}))

	require.NoError(t, s.shrink(t.Context(), now.Add(-journalLife)))
	require.NoError(t, store.db.View(func(tx *bbolt.Tx) error {
		assert.Equal(t, len(kept), tx.Bucket(journalBucket).Stats().KeyN)
		for i := range count {
			require.Equal(t, 2, spent(tx, fmt.Sprintf("old%05d", i)).Attempt)
			require.Zero(t, spent(tx, fmt.Sprintf("new%05d", i)))
		}
		return nil
	}))
	for id, attempt := range map[string]int{"old00001": 2, "stopped": 1} {
		_, err := s.launch(t.Context(), link.Session{ID: id, Attempt: attempt, Command: []string{"true"}})
		require.NoError(t, err)
		assert.True(t, s.gone(id))
	}
	events, err := store.eventsAfter(0)
	require.NoError(t, err)
	told := map[string]string{}
	for _, e := range events {
		if told[e.Session] = string(e.Status.State); e.Status.ExitCode != nil {
			told[e.Session] += fmt.Sprint(" ", *e.Status.ExitCode)
		}
	}
	assert.Equal(t, map[string]string{"old00001": "exited 7", "stopped": "lost"}, told)
}
