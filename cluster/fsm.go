package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// state is all that Raft replicates.
type state struct {
	Roster Roster   `json:"roster"`
	Epoch  Epoch    `json:"epoch"`
	Mark   Mark     `json:"mark"`
	Keys   []string `json:"keys"` // the IDs of the master keys, in order of use
}

// command is one Raft log entry. Exactly one field is set.
type command struct {
	Begin  *Roster `json:"begin,omitempty"` // a new epoch; the founder's roster seeds an empty state
	Mark   *Mark   `json:"mark,omitempty"`
	Roster *Roster `json:"roster,omitempty"`
	Key    string  `json:"key,omitempty"` // the master key that seals from here on
}

func (s state) apply(c command) (state, error) {
	switch {
	case c.Begin != nil:
		if s.Roster.Version == 0 {
			s.Roster = *c.Begin
		}
		s.Epoch++
	case c.Mark != nil:
		if s.Mark.Database != "" && s.Mark.Database != c.Mark.Database {
			return s, errors.New("the cluster is bound to another database")
		}
		s.Mark = Mark{c.Mark.Database, max(s.Mark.Count, c.Mark.Count)}
	case c.Roster != nil:
		if c.Roster.Version != s.Roster.Version+1 {
			return s, errors.New("the roster changed meanwhile; try again")
		}
		s.Roster = *c.Roster
	case c.Key != "":
		s.Keys = append(slices.Clip(s.Keys), c.Key)
	default:
		return s, errors.New("unknown Raft command")
	}
	return s, nil
}

// fsm adapts state to raft.FSM.
type fsm struct {
	onRoster func(Roster)
	onKeys   func(ids []string)

	mu    sync.Mutex
	state state
}

func (f *fsm) get() state {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

func (f *fsm) set(s state) {
	f.onRoster(s.Roster)
	f.onKeys(s.Keys)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state = s
}

// Apply answers with the new state, or with an error if nothing changed.
func (f *fsm) Apply(entry *raft.Log) any {
	var c command
	if err := json.Unmarshal(entry.Data, &c); err != nil {
		return fmt.Errorf("decode Raft entry %d: %w", entry.Index, err)
	}
	next, err := f.get().apply(c)
	if err != nil {
		return err
	}
	f.set(next)
	return next
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) { return snapshot(f.get()), nil }

func (f *fsm) Restore(r io.ReadCloser) error {
	var s state
	if err := json.NewDecoder(r).Decode(&s); err != nil {
		return fmt.Errorf("decode Raft snapshot: %w", err)
	}
	f.set(s)
	return nil
}

type snapshot state

// Persist leaves closing or cancelling the sink to Raft, which does both.
func (s snapshot) Persist(sink raft.SnapshotSink) error { return json.NewEncoder(sink).Encode(s) }

func (snapshot) Release() {}
