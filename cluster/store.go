package cluster

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// stallLimit is how long one write to the Raft store may take before the main
// resigns. Busy disks pause for hundreds of milliseconds and then carry on.
const stallLimit = 2 * time.Second

const rewriteEvery = 100 * time.Millisecond

// Store holds a main's Raft log and votes.
type Store interface {
	raft.LogStore
	raft.StableStore
}

// watchedStore shows from outside whether Raft is stuck in a write. Raft's main
// loop cannot say so itself, and its heartbeats go on without it.
//
// A write that fails, as on a full disk, is repeated until it succeeds, and is a
// stall meanwhile. Raft would panic, and take the main's edge and links with it.
type watchedStore struct {
	Store
	log     *slog.Logger
	since   atomic.Pointer[time.Time] // the main loop makes one write at a time
	failing atomic.Bool
}

func (s *watchedStore) stalled() bool {
	since := s.since.Load()
	return s.failing.Load() || since != nil && time.Since(*since) > stallLimit
}

func (s *watchedStore) watch(write func() error) error {
	s.since.Store(new(time.Now()))
	defer s.since.Store(nil)
	defer s.failing.Store(false)
	for err := write(); err != nil; err = write() {
		if !s.failing.Swap(true) {
			s.log.Error("cannot write to the Raft store; this main does not vote or lead until it can", "error", err)
		}
		time.Sleep(rewriteEvery)
	}
	return nil
}

func (s *watchedStore) StoreLogs(logs []*raft.Log) error {
	return s.watch(func() error { return s.Store.StoreLogs(logs) })
}

func (s *watchedStore) Set(key, value []byte) error {
	return s.watch(func() error { return s.Store.Set(key, value) })
}

func (s *watchedStore) SetUint64(key []byte, value uint64) error {
	// Raft writes its term back when it starts, which must not wait for the disk.
	if stored, err := s.GetUint64(key); err == nil && stored == value {
		return nil
	}
	return s.watch(func() error { return s.Store.SetUint64(key, value) })
}

// LogLength returns how many entries this main's Raft log holds.
func (n *Node) LogLength() uint64 {
	first, err := n.store.FirstIndex()
	if last := n.raft.LastIndex(); err == nil && first > 0 && last >= first {
		return last - first + 1
	}
	return 0
}
