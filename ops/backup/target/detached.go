package target

import (
	"context"
	"fmt"
	"io"
	"sync"
)

// maxCalls bounds the threads that one hung mount can hold.
const maxCalls = 32

// turns holds, for each folder, a channel with a token for each call into it.
var turns sync.Map

// detached makes each call of a folder on a goroutine that nobody waits for. A
// mount that hangs holds a call in the kernel for as long as it likes, and a
// leader must still end its term.
type detached struct {
	folder folder
	turns  chan struct{}
}

func detach(f folder) detached {
	own, _ := turns.LoadOrStore(f, make(chan struct{}, maxCalls))
	return detached{f, own.(chan struct{})}
}

// await returns the first result that call gives. call may go on after that.
func await[T any](ctx context.Context, d detached, call func(give func(T, error))) (none T, _ error) {
	type result struct {
		value T
		err   error
	}
	given := make(chan result, 1)
	select {
	case d.turns <- struct{}{}:
		go func() {
			defer func() { <-d.turns }()
			call(func(value T, err error) { given <- result{value, err} })
		}()
	case <-ctx.Done():
	}
	select {
	case r := <-given:
		return r.value, r.err
	case <-ctx.Done():
		return none, fmt.Errorf("gave up waiting for %s: %w", d.folder, context.Cause(ctx))
	}
}

func (d detached) do(ctx context.Context, call func() error) error {
	_, err := await(ctx, d, func(give func(any, error)) { give(nil, call()) })
	return err
}

func (d detached) Put(ctx context.Context, name string, r io.Reader) error {
	return d.do(ctx, func() error { return d.folder.Put(ctx, name, r) })
}

func (d detached) Delete(ctx context.Context, name string) error {
	return d.do(ctx, func() error { return d.folder.Delete(ctx, name) })
}

func (d detached) List(ctx context.Context, prefix string) ([]string, error) {
	return await(ctx, d, func(give func([]string, error)) { give(d.folder.List(ctx, prefix)) })
}

func (d detached) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return await(ctx, d, func(give func(io.ReadCloser, error)) {
		file, err := d.folder.Get(ctx, name)
		if err != nil {
			give(nil, err)
			return
		}
		defer file.Close()
		r, w := io.Pipe()
		defer context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })()
		give(r, nil)
		_, err = io.Copy(w, file)
		w.CloseWithError(err)
	})
}
