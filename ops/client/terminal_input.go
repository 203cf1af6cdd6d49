package client

import (
	"bytes"
	"context"

	"github.com/regent/regent/broker/link"
)

// attachment is one connection.
type attachment struct {
	ctx    context.Context
	cancel context.CancelFunc
	outbox chan func(link.Channel) error
}

func (a *attachment) send(to link.Channel) {
	defer a.cancel()
	for a.ctx.Err() == nil {
		select {
		case next := <-a.outbox:
			if next(to) != nil {
				<-a.ctx.Done() // the reader may have output left, and then fails too
			}
		case <-a.ctx.Done():
		}
	}
}

func signal(s link.Signal) func(link.Channel) error {
	return func(to link.Channel) error { return to.Signal(s) }
}

// post drops the message if there is no connection.
func (t *Terminal) post(message func(link.Channel) error) {
	t.mu.Lock()
	a := t.current
	t.mu.Unlock()
	if a != nil {
		select {
		case a.outbox <- message:
		case <-a.ctx.Done():
		}
	}
}

// Await returns once there is a connection, or ctx ends.
func (t *Terminal) Await(ctx context.Context) {
	for ctx.Err() == nil {
		t.mu.Lock()
		a, changed := t.current, t.changed.Changed()
		t.mu.Unlock()
		if a != nil && a.ctx.Err() == nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Type sends input at most once. Without a connection it is dropped.
func (t *Terminal) Type(input []byte) {
	input = bytes.Clone(input)
	t.post(func(to link.Channel) error {
		_, err := to.Write(input)
		return err
	})
}

// Resize gives the session this size whenever this is its writer.
func (t *Terminal) Resize(size link.Size) {
	if size.Valid() {
		t.mu.Lock()
		t.size = size
		t.mu.Unlock()
		t.post(signal(link.Signal{Type: link.SignalResize, Size: size}))
	}
}

// Repaint asks for the whole screen again.
func (t *Terminal) Repaint() { t.post(signal(link.Signal{Type: link.SignalPaint})) }

// TakeOver reattaches as the writer.
func (t *Terminal) TakeOver() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.mode == Write {
		return
	}
	if t.mode = Takeover; t.current != nil {
		t.current.cancel()
	}
}
