package link

import (
	"net"
	"sync"
)

// tlsRecord is the most that TLS writes at once.
const tlsRecord = 16 << 10

// Corked is a connection beneath TLS that can join its records into one system call.
type Corked struct {
	net.Conn

	mu   sync.Mutex
	held *[]byte
}

func (c *Corked) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return c.Conn.Write(p)
	}
	*c.held = append(*c.held, p...)
	return len(p), nil
}

// Together sends what write writes, which is about size bytes, in one go. Only one
// may run at a time. On a nil connection it just calls write.
func (c *Corked) Together(size int, write func() error) error {
	if c == nil || size <= tlsRecord {
		return write()
	}
	held := joined.Get().(*[]byte)
	defer joined.Put(held)
	c.mu.Lock()
	*held, c.held = (*held)[:0], held
	c.mu.Unlock()
	err := write()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held = nil; err == nil {
		_, err = c.Conn.Write(*held)
	}
	return err
}
