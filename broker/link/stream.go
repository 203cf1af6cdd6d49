package link

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// Stream is one operation in progress. It ends with the context that it was
// opened or served under.
type Stream struct {
	conn   *Conn
	raw    *yamux.Stream
	unbind func() bool
	over   atomic.Bool
}

func (c *Conn) newStream(ctx context.Context, raw *yamux.Stream) *Stream {
	s := &Stream{conn: c, raw: raw}
	s.unbind = context.AfterFunc(ctx, s.abort)
	return s
}

// abort also wakes a reader, which closing a yamux stream alone does not.
func (s *Stream) abort() {
	s.over.Store(true)
	_ = s.raw.SetDeadline(time.Unix(1, 0))
	_ = s.raw.Close()
}

// Close ends the stream.
func (s *Stream) Close() {
	s.unbind()
	s.abort()
}

// Cut returns a channel that closes when the stream's link has ended.
func (s *Stream) Cut() <-chan struct{} { return s.raw.Session().CloseChan() }

// Send writes one value.
func (s *Stream) Send(value any) error { return writeFrame(s.raw, frame{}, value) }

// Receive reads one value, or the *RemoteError that the other end ended with.
func (s *Stream) Receive(value any) error {
	f, err := readFrame(s.raw)
	switch {
	case err != nil:
	case f.Error != nil:
		err = f.Error
	default:
		err = decode(f.Value, value)
	}
	return s.check(err)
}

// Read reads plain bytes, for an operation that has gone over to them. Once the
// stream has ended here, what had already arrived is withheld too: it may be a
// deposed leader's.
func (s *Stream) Read(p []byte) (int, error) {
	if s.over.Load() {
		return 0, net.ErrClosed
	}
	return s.raw.Read(p)
}

// Write writes plain bytes.
func (s *Stream) Write(p []byte) (int, error) { return s.raw.Write(p) }

func (s *Stream) check(err error) error {
	if errors.Is(err, ErrMalformed) {
		_ = s.raw.Session().Close()
	}
	return err
}
