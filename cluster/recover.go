package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// Survivor is a stopped main, from which a cluster that has lost its quorum for
// good can be rebuilt. Until Recover, its folder is only read.
type Survivor struct {
	Self   Main
	Roster Roster
	Mark   Mark

	folder    *Folder
	keys      *Keyring
	state     state
	voters    []raft.Server
	snapshots raft.SnapshotStore
}

// Survivor reads all that the main knew. That includes entries which it never
// heard were committed, since any of them may have been.
func (f *Folder) Survivor() (_ *Survivor, err error) {
	s := &Survivor{folder: f}
	if s.Roster, err = f.Roster(); err != nil {
		return nil, err
	}
	var listed bool
	if s.Self, listed = s.Roster.Find(f.id); !listed {
		return nil, errRemoved
	}
	if s.keys, err = readKeyring(f.dir); err != nil {
		return nil, err
	}
	if s.snapshots, err = f.snapshots(hclog.NewNullLogger()); err != nil {
		return nil, err
	}
	if err := s.replay(); err != nil {
		return nil, fmt.Errorf("read the Raft log: %w", err)
	}
	s.Mark = s.state.Mark
	if s.Mark.Database == "" || len(s.state.Keys) == 0 {
		return nil, errors.New("this main never caught up with its cluster; recover from another, or restore a backup")
	}
	return s, nil
}

func (s *Survivor) replay() error {
	store, machine := s.folder.store, idleFSM()
	config, transport := s.offline()
	// This restores the newest snapshot into machine.
	members, err := raft.GetConfiguration(config, machine, store, store, s.snapshots, transport)
	taken, listErr := s.snapshots.List()
	last, lastErr := store.LastIndex()
	if err := errors.Join(err, listErr, lastErr); err != nil {
		return err
	}
	var index uint64
	if len(taken) > 0 {
		index = taken[0].Index
	}
	for index++; index <= last; index++ {
		var entry raft.Log
		if err := store.GetLog(index, &entry); err != nil {
			return err
		}
		if entry.Type == raft.LogCommand {
			machine.Apply(&entry)
		}
	}
	s.state = machine.get()
	s.voters = slices.DeleteFunc(members.Servers, func(server raft.Server) bool { return server.Suffrage != raft.Voter })
	return nil
}

func idleFSM() *fsm { return &fsm{onRoster: func(Roster) {}, onKeys: func([]string) {}} }

func (s *Survivor) offline() (*raft.Config, raft.Transport) {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(s.Self.ID), hclog.NewNullLogger()
	_, transport := raft.NewInmemTransport(raft.ServerAddress(s.Self.ID)) // it only encodes addresses
	return config, transport
}

// Answering returns the other mains that can be reached, and whether they would
// make a quorum with this one.
func (s *Survivor) Answering(ctx context.Context) (mains []Main, quorum bool) {
	config := clientTLS(s.keys.ca, (&ownCertificate{keys: s.keys, key: s.folder.key}).get)
	answers := make([]bool, len(s.Roster.Mains))
	var calling sync.WaitGroup
	for i, m := range s.Roster.Mains {
		calling.Go(func() {
			conn, err := dialPeer(ctx, config, m, protoAsk)
			if err == nil {
				conn.Close()
			}
			_, otherVersion := errors.AsType[mismatch](err)
			answers[i] = err == nil || otherVersion
		})
	}
	calling.Wait()
	votes := 0
	for i, m := range s.Roster.Mains {
		if answers[i] {
			mains = append(mains, m)
		}
		if (answers[i] || m == s.Self) && slices.ContainsFunc(s.voters, func(v raft.Server) bool { return string(v.ID) == m.ID }) {
			votes++
		}
	}
	return mains, votes >= majority(len(s.voters))
}

// UseKey says that the database's newest values are sealed under the master key
// id, or with an empty one, that it names none. It fails if a key is lacking.
func (s *Survivor) UseKey(id string) error {
	if id != "" {
		s.state.Keys = append(s.state.Keys, id)
	}
	for _, used := range s.state.Keys {
		if s.keys.find(used) == nil {
			return fmt.Errorf("main %s was away when master key %s was made, and could open no secret; recover from another main, copy the %s of one into this folder, or restore a backup",
				s.Self.Name, used, keyringFile)
		}
	}
	// It may hold keys whose use it never heard of. A rotation must re-seal those too.
	current := s.state.Keys[len(s.state.Keys)-1]
	s.state.Keys = append(slices.DeleteFunc(slices.Sorted(maps.Keys(s.keys.held)), func(id string) bool { return id == current }), current)
	return nil
}

// Recover makes this main the only one of a new generation, whose epochs follow
// a's. All others are removed.
func (s *Survivor) Recover(a Authority) error {
	next := s.state
	next.Roster, next.Epoch = s.Roster, max(next.Epoch, a.Epoch)
	for _, m := range s.Roster.Mains {
		if m != s.Self {
			next.Roster = next.Roster.without(m)
		}
	}
	next.Roster.Generation = a.Generation
	config, transport := s.offline()
	alone := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: transport.LocalAddr()}}}
	// The snapshot that this writes is the commit: a start adopts the roster in it.
	if err := raft.RecoverCluster(config, recovered{idleFSM(), next}, s.folder.store, s.folder.store, s.snapshots, transport, alone); err != nil {
		return err
	}
	return s.folder.write(rosterFile, next.Roster)
}

// recovered is a state machine whose snapshot is given.
type recovered struct {
	*fsm
	next state
}

func (r recovered) Snapshot() (raft.FSMSnapshot, error) { return snapshot(r.next), nil }
