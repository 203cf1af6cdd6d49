package certificates

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"github.com/caddyserver/certmagic"

	"github.com/regent/regent/authority"
)

// under matches the file $1, or all below it.
const under = `(path = $1 OR starts_with(path, $1 || '/'))`

// storage is certmagic's, sealed and under the fence.
type storage struct {
	store Store
	term  *authority.Term
	locks
}

func fileBinding(path string) string { return "acme_files.content " + path }

func (s *storage) Store(ctx context.Context, path string, content []byte) error {
	return s.term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		sealed, err := s.store.Keys.Seal(content, fileBinding(path))
		tx.Queue(`INSERT INTO acme_files (path, content, size) VALUES ($1, $2, $3)
			ON CONFLICT (path) DO UPDATE SET content = $2, size = $3, modified = now()`, path, sealed, len(content))
		return err
	})
}

func (s *storage) Load(ctx context.Context, path string) ([]byte, error) {
	sealed, err := authority.Value[[]byte](ctx, s.store.DB, `SELECT content FROM acme_files WHERE path = $1`, path)
	if err != nil {
		return nil, notExist(err)
	}
	return s.store.Keys.Open(sealed, fileBinding(path))
}

func (s *storage) Delete(ctx context.Context, path string) error {
	return s.term.Exec(ctx, `DELETE FROM acme_files WHERE `+under, path)
}

// Exists cannot report an error. In doubt it says yes, and the read that follows fails.
func (s *storage) Exists(ctx context.Context, path string) bool {
	_, err := s.Stat(ctx, path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (s *storage) List(ctx context.Context, path string, recursive bool) ([]string, error) {
	paths, err := authority.Values[string](ctx, s.store.DB, `SELECT DISTINCT CASE WHEN $2 THEN path ELSE $1 || '/' || split_part(substr(path, length($1) + 2), '/', 1) END
		FROM acme_files WHERE starts_with(path, $1 || '/') ORDER BY 1`, path, recursive)
	if err == nil && len(paths) == 0 {
		err = fs.ErrNotExist
	}
	return paths, err
}

func (s *storage) Stat(ctx context.Context, path string) (certmagic.KeyInfo, error) {
	info, err := authority.One[certmagic.KeyInfo](ctx, s.store.DB, `SELECT $1::text AS key, modified, size, path = $1 AS is_terminal
		FROM acme_files WHERE `+under+` ORDER BY modified DESC LIMIT 1`, path)
	return info, notExist(err)
}

func notExist(err error) error {
	if errors.Is(err, authority.ErrNoRows) {
		return fs.ErrNotExist
	}
	return err
}

// locks need reach no further than one term: the fence keeps out all others, and
// a lock cannot outlive the leader that took it.
type locks struct{ held sync.Map }

func (l *locks) Lock(ctx context.Context, name string) error {
	for {
		released, taken := l.held.LoadOrStore(name, make(chan struct{}))
		if !taken {
			return nil
		}
		select {
		case <-released.(chan struct{}):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *locks) Unlock(_ context.Context, name string) error {
	if released, held := l.held.LoadAndDelete(name); held {
		close(released.(chan struct{}))
	}
	return nil
}
