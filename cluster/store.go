package cluster

import (
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// stallLimit is how long one write to the Raft store may take before the main
// resigns. Busy disks pause for hundreds of milliseconds and then carry on.
const stallLimit = 2 * time.Second

// Store holds a main's Raft log and votes.
type Store interface {
	raft.LogStore
	raft.StableStore
}

// watchedStore shows from outside whether Raft is stuck in a write. Raft's main
// loop cannot say so itself, and its heartbeats go on without it.
type watchedStore struct {
	Store
	since atomic.Pointer[time.Time] // the main loop makes one write at a time
}

func (s *watchedStore) stalled() bool {
	since := s.since.Load()
	return since != nil && time.Since(*since) > stallLimit
}

func (s *watchedStore) watch(write func() error) error {
	s.since.Store(new(time.Now()))
	defer s.since.Store(nil)
	return write()
}

func (s *watchedStore) StoreLogs(logs []*raft.Log) error {
	return s.watch(func() error { return s.Store.StoreLogs(logs) })
}

func (s *watchedStore) SetUint64(key []byte, value uint64) error {
	return s.watch(func() error { return s.Store.SetUint64(key, value) })
}
