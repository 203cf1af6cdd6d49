package target

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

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
	// One sync of a whole backup could stall a Raft log on the same disk.
	const syncEvery = 16 << 20
	for more := true; more; {
		n, err := io.Copy(file, io.LimitReader(r, syncEvery))
		if err == nil {
			err = file.Sync()
		}
		if err != nil {
			return err
		}
		more = n == syncEvery
	}
	if err := ctx.Err(); err != nil { // its caller has reported a failure
		return err
	}
	if err := os.Rename(file.Name(), f.path(name)); err != nil {
		return err
	}
	return cluster.SyncFolder(string(f))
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
