package runner

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/regent/regent/broker/link"
)

const (
	// paintEvery keeps one viewer from holding up the command with captures.
	paintEvery = 200 * time.Millisecond
	// Past its first floodSize, a flood is sent at floodRate a second, and so its viewer
	// skips ahead. Nobody reads that fast, and the link and the main are shared with typists.
	floodSize, floodRate = keptSegments * segmentSize, 8 << 20
	// floodRest, less than a screen's frame, lets a flood gather into full messages.
	floodRest = 5 * time.Millisecond
)

// viewer is one attachment. Its Offset is that of the output it gets next.
type viewer struct {
	link.Attachment
	channel    link.Channel
	wake       chan struct{}
	wantsPaint atomic.Bool
	painted    time.Time
	told       link.Signal // its last state
	buffer     []byte
}

// Attach returns a connection that carries the terminal as a framed link.Channel.
func (f Folder) Attach(ctx context.Context, attachment link.Attachment) (*net.UnixConn, link.Outcome, error) {
	return f.call(ctx, request{Attach: &attachment})
}

// serve returns when the viewer goes or the command ends.
func (t *terminal) serve(conn net.Conn, attachment link.Attachment) {
	v := &viewer{Attachment: attachment, channel: link.Framed(conn), wake: make(chan struct{}, 1)}
	if !t.join(v) {
		return
	}
	defer t.leave(v)
	t.resize(v, v.Size)
	reply(conn, link.Granted)
	ctx, gone := context.WithCancel(context.Background())
	defer gone()
	go func() {
		defer gone()
		t.listen(ctx, v)
		conn.Close() // in case show is stuck in a write
	}()
	_ = t.show(ctx, v) // the viewer sees the channel break
}

func (t *terminal) listen(ctx context.Context, v *viewer) {
	for ctx.Err() == nil {
		data, signal, err := v.channel.Next()
		switch {
		case err != nil:
			return
		case signal == nil:
			t.write(ctx, v, data)
		case signal.Type == link.SignalResize:
			t.resize(v, signal.Size)
		case signal.Type == link.SignalPaint:
			v.wantsPaint.Store(true)
			offer(v.wake, struct{}{})
		}
	}
}

func (t *terminal) show(ctx context.Context, v *viewer) (err error) {
	pulse := time.NewTicker(link.PulseEvery)
	defer pulse.Stop()
	pace := rate.NewLimiter(floodRate, floodSize)
	for unrested := 0; err == nil; {
		state, output, kept, ended := t.newsFor(v)
		switch {
		case state != v.told:
			v.told, err = state, v.channel.Signal(state)
		case !kept || v.wantsPaint.Swap(false):
			err = t.repaint(v)
		case len(output) > 0:
			v.Offset, unrested = v.Offset+int64(len(output)), unrested+len(output)
			if _, err = v.channel.Write(output); err == nil {
				err = pace.WaitN(ctx, len(output))
			}
		case ended:
			return v.channel.Signal(link.Signal{Type: link.SignalEnd})
		case unrested >= link.MaxData:
			unrested = 0
			time.Sleep(floodRest)
		default:
			select {
			case <-v.wake:
			case <-pulse.C:
				err = v.channel.Signal(link.Signal{Type: link.SignalPulse})
			case <-ctx.Done():
				return nil
			}
		}
	}
	return err
}

// newsFor returns the viewer's next output, if that is still kept.
func (t *terminal) newsFor(v *viewer) (state link.Signal, output []byte, kept, ended bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	state = link.Signal{Type: link.SignalState, Size: t.size, Writing: t.writer == v}
	if t.writer != nil {
		state.Writer = t.writer.Writer.Name
	}
	v.buffer = v.buffer[:0]
	if kept = t.from <= v.Offset && v.Offset <= t.to; kept {
		start := v.Offset % recentSize
		v.buffer = append(v.buffer, t.recent[start:start+min(t.to-v.Offset, recentSize-start, link.MaxData)]...)
	}
	return state, v.buffer, kept, t.empty != nil
}

func (t *terminal) repaint(v *viewer) error {
	time.Sleep(time.Until(v.painted.Add(paintEvery)))
	paint, offset, err := t.paint()
	if err != nil {
		return err
	}
	v.Offset, v.painted = offset, time.Now()
	if err := v.channel.Signal(link.Signal{Type: link.SignalPaint}); err != nil {
		return err
	}
	if _, err := v.channel.Write(paint); err != nil {
		return err
	}
	return v.channel.Signal(link.Signal{Type: link.SignalLive, Offset: offset})
}
