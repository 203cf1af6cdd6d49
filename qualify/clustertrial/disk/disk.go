// Package disk stalls or fills the disk under a trial's main, at the interface
// of its Raft store.
//
// The disk's state is a word in a file beside the main's data folder. Only the
// hidden `regent qualify main` looks there; `regent main` has no such switch.
package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/hashicorp/raft"

	"github.com/regent/regent/cluster"
)

// State is how a disk takes writes. Reads always work.
type State string

// The states of a disk.
const (
	Sound   State = "sound"
	Stalled State = "stalled"
	Full    State = "full"
)

const lookEvery = 10 * time.Millisecond

func switchOf(dataDir string) string { return filepath.Clean(dataDir) + ".disk" }

// Set puts the disk of the main in dataDir into a state, also across its restarts.
func Set(dataDir string, state State) error {
	return renameio.WriteFile(switchOf(dataDir), []byte(state), 0o600)
}

// Under returns what wraps the store of the main in dataDir, which a trial must have made.
func Under(dataDir string) (func(cluster.Store) cluster.Store, error) {
	if _, err := os.Stat(switchOf(dataDir)); err != nil {
		return nil, fmt.Errorf("%s is not the folder of a trial's main; run `regent main` instead", dataDir)
	}
	return func(s cluster.Store) cluster.Store { return store{s, switchOf(dataDir)} }, nil
}

type store struct {
	cluster.Store
	file string
}

func (s store) write(write func() error) error {
	for {
		switch state, err := os.ReadFile(s.file); {
		case err != nil:
			return err
		case State(state) == Full:
			return syscall.ENOSPC
		case State(state) != Stalled:
			return write()
		}
		time.Sleep(lookEvery)
	}
}

func (s store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s store) StoreLogs(logs []*raft.Log) error {
	return s.write(func() error { return s.Store.StoreLogs(logs) })
}

func (s store) DeleteRange(first, last uint64) error {
	return s.write(func() error { return s.Store.DeleteRange(first, last) })
}

func (s store) Set(key, value []byte) error {
	return s.write(func() error { return s.Store.Set(key, value) })
}

func (s store) SetUint64(key []byte, value uint64) error {
	return s.write(func() error { return s.Store.SetUint64(key, value) })
}
