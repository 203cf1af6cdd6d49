package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/regent/regent/broker/agent"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
)

// answerTimeout is within what a leader waits.
const answerTimeout = 3 * time.Second

// notesKey holds the serial number of a running attempt's last stored note.
func notesKey(a attempt) string { return fmt.Sprint("notes ", a.id, " ", a.number) }

// relay moves an attempt's notes from its own spool to the machine's, each once.
// It returns the serial number of the last.
func (s *store) relay(a attempt, folder runner.Folder) (stored int64, err error) {
	if stored, err = load[int64](s, notesKey(a)); err != nil {
		return 0, err
	}
	notes, err := agent.Notes(string(folder), a.number, stored)
	if len(notes) == 0 {
		return stored, err
	}
	commit := s.db.Batch // which waits for other agents' notes
	if slices.ContainsFunc(notes, func(n link.Note) bool { return n.Urgent }) {
		commit = s.db.Update
	}
	defer s.announce()
	stored = notes[len(notes)-1].Serial
	return stored, commit(func(tx *bbolt.Tx) error {
		for _, note := range notes {
			if err := spool(tx, link.Event{Session: a.id, Note: &note}); err != nil {
				return err
			}
		}
		return put(tx, notesKey(a), stored)
	})
}

func (s *sessions) tell(ctx context.Context, message link.Message) (struct{}, error) {
	folder, err := s.folder(message.Session)
	if err == nil {
		err = folder.Tell(ctx, message)
	}
	if errors.Is(err, runner.ErrGone) { // it stays queued
		err = nil
	}
	return struct{}{}, err
}

// answer passes over a runner that is stuck, so that it holds up no other.
func (s *sessions) answer(ctx context.Context, verdicts []link.Verdict) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	over := make([]string, len(verdicts))
	var asking sync.WaitGroup
	for i, verdict := range verdicts {
		if folder, err := s.folder(verdict.Session); err == nil {
			asking.Go(func() {
				if waits, err := folder.Answer(ctx, verdict); err == nil && !waits {
					over[i] = verdict.ID
				}
			})
		}
	}
	asking.Wait()
	return slices.DeleteFunc(over, func(id string) bool { return id == "" }), nil
}
