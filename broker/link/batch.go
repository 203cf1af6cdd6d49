package link

import (
	"io"
	"runtime"
	"sync"
)

const (
	// maxBatch is how much may wait before writers do.
	maxBatch = 256 << 10
	// smallBatch is worth waiting a moment to add to.
	smallBatch = 16 << 10
)

// batched is a lane's connection. It sends all that was written during one
// write as the next, so many requests share a system call.
type batched struct {
	io.ReadWriteCloser
	beneath *Corked

	mu      sync.Mutex
	room    sync.Cond
	pending *[]byte
	sending bool
	err     error
}

func newBatched(conn io.ReadWriteCloser, beneath *Corked) *batched {
	b := &batched{ReadWriteCloser: conn, beneath: beneath}
	b.room.L = &b.mu
	return b
}

func (b *batched) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.err == nil && b.pending != nil && len(*b.pending) >= maxBatch {
		b.room.Wait()
	}
	if b.err != nil {
		return 0, b.err
	}
	if b.pending == nil {
		b.pending = joined.Get().(*[]byte)
		*b.pending = (*b.pending)[:0]
	}
	*b.pending = append(*b.pending, p...)
	if !b.sending {
		b.sending = true
		go b.send() // Close waits for it
	}
	return len(p), nil
}

func (b *batched) send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.err == nil && b.pending != nil {
		if len(*b.pending) < smallBatch {
			b.mu.Unlock()
			runtime.Gosched() // whoever is ready to write gets in
			b.mu.Lock()
		}
		message := b.pending
		b.pending = nil
		b.room.Broadcast()
		b.mu.Unlock()
		err := b.beneath.Together(len(*message), func() error {
			_, err := b.ReadWriteCloser.Write(*message)
			return err
		})
		if joined.Put(message); err != nil {
			b.ReadWriteCloser.Close() // so that the reader hears of it
		}
		b.mu.Lock()
		b.err = err
	}
	b.sending = false
	b.room.Broadcast()
}

func (b *batched) Close() error {
	err := b.ReadWriteCloser.Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.sending {
		b.room.Wait()
	}
	return err
}
