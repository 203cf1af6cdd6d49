package link

import (
	"crypto/tls"
	"runtime"
	"sync"

	"github.com/gorilla/websocket"
)

const (
	// maxBatch is how much may wait before writers do.
	maxBatch = 256 << 10
	// smallBatch is worth waiting a moment to add to.
	smallBatch = 16 << 10
)

// batched is a lane's byteStream. It sends all that was written during one
// message as the next, so many requests share a system call.
type batched struct {
	byteStream

	mu      sync.Mutex
	room    sync.Cond
	pending *[]byte
	sending bool
	err     error
}

func newBatched(ws *websocket.Conn) *batched {
	b := &batched{byteStream: byteStream{ws: ws}}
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
	var beneath *Corked
	if secure, ok := b.ws.NetConn().(*tls.Conn); ok {
		beneath, _ = secure.NetConn().(*Corked)
	}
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
		err := beneath.Together(len(*message), func() error { return b.ws.WriteMessage(websocket.BinaryMessage, *message) })
		if joined.Put(message); err != nil {
			b.ws.Close() // so that the reader hears of it
		}
		b.mu.Lock()
		b.err = err
	}
	b.sending = false
	b.room.Broadcast()
}

func (b *batched) Close() error {
	err := b.ws.Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.sending {
		b.room.Wait()
	}
	return err
}
