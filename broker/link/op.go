package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// maxStreams bounds what one link can make the other end hold.
const maxStreams = 4096

// Room returns ErrCrowded while the link's last streams must be kept for
// commands. Going past maxStreams would cost the link, and all that it carries.
func (c *Conn) Room() error {
	if c.session.NumStreams() >= maxStreams*7/8 {
		return ErrCrowded
	}
	return nil
}

// Query is an operation that changes nothing.
type Query[In, Out any] struct{ name string }

// Command is an operation that needs a leader's authority.
type Command[In, Out any] struct{ name string }

// Open starts the query, whose replies are read from the stream.
func (q Query[In, Out]) Open(ctx context.Context, c *Conn, in In) (*Stream, error) {
	return c.open(ctx, frame{Op: q.name}, in)
}

// Open starts the command, whose replies are read from the stream.
func (cmd Command[In, Out]) Open(ctx context.Context, c *Conn, a Authority, in In) (*Stream, error) {
	return c.open(ctx, frame{Op: cmd.name, Authority: &a}, in)
}

// Call runs a query that has one reply.
func (q Query[In, Out]) Call(ctx context.Context, c *Conn, in In) (Out, error) {
	return only[Out](q.Open(ctx, c, in))
}

// Call runs a command that has one reply.
func (cmd Command[In, Out]) Call(ctx context.Context, c *Conn, a Authority, in In) (Out, error) {
	return only[Out](cmd.Open(ctx, c, a, in))
}

func only[Out any](s *Stream, err error) (Out, error) {
	var out Out
	if err != nil {
		return out, err
	}
	defer s.Close()
	err = s.Receive(&out)
	return out, err
}

func (c *Conn) open(ctx context.Context, first frame, in any) (*Stream, error) {
	raw, err := c.session.OpenStream()
	if err != nil {
		return nil, err
	}
	s := c.newStream(ctx, raw)
	if err := writeFrame(raw, first, in); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Handler serves one operation.
type Handler struct {
	name    string
	command bool
	serve   func(context.Context, frame, *Stream) error
}

// Stream serves the query with a function that sends its own replies.
func (q Query[In, Out]) Stream(fn func(context.Context, In, *Stream) error) Handler {
	return Handler{name: q.name, serve: func(ctx context.Context, first frame, s *Stream) error {
		var in In
		if err := s.check(decode(first.Value, &in)); err != nil {
			return err
		}
		return fn(ctx, in, s)
	}}
}

// Reply serves the query with a function that returns its one reply.
func (q Query[In, Out]) Reply(fn func(context.Context, In) (Out, error)) Handler {
	return q.Stream(func(ctx context.Context, in In, s *Stream) error {
		out, err := fn(ctx, in)
		if err != nil {
			return err
		}
		return s.Send(out)
	})
}

// Stream is as Query.Stream. Its context ends when a higher authority is seen.
func (cmd Command[In, Out]) Stream(fn func(context.Context, In, *Stream) error) Handler {
	return Query[In, Out](cmd).Stream(fn).guarded()
}

// Reply is as Query.Reply. Its context ends when a higher authority is seen.
func (cmd Command[In, Out]) Reply(fn func(context.Context, In) (Out, error)) Handler {
	return Query[In, Out](cmd).Reply(fn).guarded()
}

func (h Handler) guarded() Handler {
	h.command = true
	return h
}

// Obey admits a command's authority, and returns a context that ends when it is
// superseded.
type Obey func(Authority) (context.Context, error)

// Serve answers the other end until the link or ctx ends, then closes the link
// and waits for the handlers. obey is needed only if there are commands.
func (c *Conn) Serve(ctx context.Context, obey Obey, handlers ...Handler) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer c.Close()
	for {
		raw, err := c.session.AcceptStreamWithContext(ctx)
		if c.unanswered.Load() {
			return errUnanswered
		} else if err != nil {
			return err
		}
		if c.session.NumStreams() > maxStreams {
			return fmt.Errorf("the link has over %d streams", maxStreams)
		}
		serving.Go(func() {
			s := c.newStream(ctx, raw)
			defer s.Close()
			if err := s.serve(ctx, obey, handlers); err != nil {
				remote, ok := errors.AsType[*RemoteError](err)
				if !ok {
					remote = &RemoteError{Message: err.Error()}
				}
				_ = writeFrame(raw, frame{Error: remote}, nil) // the caller may have gone
			}
		})
	}
}

func (s *Stream) serve(ctx context.Context, obey Obey, handlers []Handler) error {
	silent := time.AfterFunc(replyTimeout, s.abort)
	first, err := readFrame(s.raw)
	silent.Stop()
	if s.check(err) != nil {
		return err
	}
	for _, h := range handlers {
		if h.name != first.Op {
			continue
		}
		if !h.command {
			return h.serve(ctx, first, s)
		}
		if first.Authority == nil {
			return fmt.Errorf("%s needs a leader's authority", h.name)
		}
		reign, err := obey(*first.Authority)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(reign, func() { cancel(); s.abort() })()
		return h.serve(ctx, first, s)
	}
	return fmt.Errorf("unknown operation %.32q; upgrade the older end", first.Op)
}
