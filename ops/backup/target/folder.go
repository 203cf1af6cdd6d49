package target

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/cluster"
)

// folder makes calls that no context can end; see detached.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// partial begins the name of a file that is being written. It is known from the
// final name, so that Delete finds what a crash left.
func partial(name string) string { return "." + name + ".partial-" }

func (f folder) Put(ctx context.Context, name string, r io.Reader) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path(partial(name)+rand.Text()[:8]), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file, r); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil { // its caller has reported a failure
		return err
	}
	if err := os.Rename(file.Name(), f.path(name)); err != nil {
		return err
	}
	return cluster.SyncFolder(string(f))
}

// fill syncs each part while the next is written. One sync of a whole backup
// could stall a Raft log on the same disk.
func fill(file *os.File, r io.Reader) (err error) {
	const part = 8 << 20
	syncing, failed := errgroup.WithContext(context.Background())
	syncing.SetLimit(1)
	for n := int64(part); n == part && err == nil && failed.Err() == nil; {
		n, err = io.Copy(file, io.LimitReader(r, part))
		syncing.Go(file.Sync)
	}
	return cmp.Or(syncing.Wait(), err)
}

func (f folder) Get(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.path(name))
}

func (f folder) List(_ context.Context, prefix string) (names []string, _ error) {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (f folder) Delete(ctx context.Context, name string) error {
	leftovers, err := f.List(ctx, partial(name))
	for _, name := range append(leftovers, name) {
		if failure := os.Remove(f.path(name)); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
