package client

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

const (
	// typeAhead is how many reads of input may wait for a command that is busy.
	typeAhead = 1024
	// noticeAfter keeps a failover, which is shorter, from showing at all.
	noticeAfter = 2 * time.Second
	// reattachEvery paces connections that break as soon as they open.
	reattachEvery = 100 * time.Millisecond
)

// Mode is what a terminal asks for.
type Mode int

// The modes.
const (
	Write    Mode = iota // if nobody else is writing
	Takeover             // whoever is
	View
)

// Screen is where a terminal is shown. Its methods are not called concurrently.
type Screen interface {
	io.Writer
	Signal(link.Signal) error
	// Trouble says why there is no connection, or no right to write.
	Trouble(error)
}

// Terminal is an attachment to a session that outlasts its connections.
//
// Each connection resumes at the last byte shown. Input belongs to the one
// connection that it was typed on, so none is ever sent twice.
type Terminal struct {
	client  *Client
	session string
	id      string
	offset  int64 // of the next byte of output; 0 during a paint

	mu      sync.Mutex
	mode    Mode
	size    link.Size
	current *attachment    // nil between connections
	changed cluster.Signal // when there is a new one
}

// Terminal returns an attachment that does nothing until it is run. A size that
// is not valid leaves the session's as it is.
func (c *Client) Terminal(session string, mode Mode, size link.Size) *Terminal {
	return &Terminal{client: c, session: session, id: rand.Text(), mode: mode, size: size}
}

// Run shows the terminal until ctx ends, and returns nil if the session ends
// first. Once attached, it waits out any outage.
func (t *Terminal) Run(ctx context.Context, screen Screen) error {
	for attached := false; ; {
		paced := time.Now().Add(reattachEvery)
		s, mode, size, err := t.connect(ctx, screen, attached)
		problem, refused := errors.AsType[*api.Problem](err)
		_, outage := errors.AsType[*OutageError](err)
		switch {
		case err == nil:
			attached = true
			if err := t.show(ctx, s, mode, size, screen); err != nil {
				return err
			}
		case ctx.Err() != nil:
			return ctx.Err()
		case outage && attached:
			cluster.Sleep(ctx, pingEvery)
		case refused && problem.Status == http.StatusForbidden && mode != View:
			screen.Trouble(problem)
			t.settle(mode, View)
		case refused && problem.Status == http.StatusConflict && attached:
			return nil
		default:
			return err
		}
		cluster.Sleep(ctx, time.Until(paced))
	}
}

func (t *Terminal) connect(ctx context.Context, screen Screen, again bool) (*socket, Mode, link.Size, error) {
	t.mu.Lock()
	mode, size := t.mode, t.size
	t.mu.Unlock()
	route, r, query := "view", request{}, url.Values{"offset": {strconv.FormatInt(t.offset, 10)}}
	if mode != View {
		route, r = "terminal", forLeader
		query.Set("client", t.id)
		query.Set("takeover", strconv.FormatBool(mode == Takeover))
		if size.Valid() {
			query.Set("columns", strconv.Itoa(size.Columns))
			query.Set("rows", strconv.Itoa(size.Rows))
		}
	}
	if again {
		told := make(chan struct{})
		notice := time.AfterFunc(noticeAfter, func() { screen.Trouble(errReattaching); close(told) })
		defer func() {
			if !notice.Stop() {
				<-told
			}
		}()
	}
	s, err := t.client.connect(ctx, Path("sessions", t.session, route)+"?"+query.Encode(), r)
	if outage, ok := errors.AsType[*OutageError](err); ok && again && ctx.Err() == nil {
		screen.Trouble(outage.Last)
	}
	return s, mode, size, err
}

var errReattaching = errors.New("reattaching; what you type meanwhile is dropped")

// show serves one connection. It returns only an error of the screen's.
func (t *Terminal) show(ctx context.Context, s *socket, mode Mode, size link.Size, screen Screen) (failure error) {
	var sending sync.WaitGroup
	defer sending.Wait()
	a := &attachment{outbox: make(chan func(link.Channel) error, typeAhead)}
	a.ctx, a.cancel = context.WithCancel(ctx)
	defer a.cancel()
	sending.Go(func() { a.send(s) })
	t.begin(a, mode, size)
	_ = t.client.use(a.ctx, s, func(context.Context) error { // any break is mended by reattaching
		for failure == nil {
			data, signal, err := s.Next()
			if err != nil {
				return err
			} else if signal != nil {
				mode = t.note(*signal, mode)
				failure = screen.Signal(*signal)
			} else if _, failure = screen.Write(data); t.offset != 0 {
				t.offset += int64(len(data))
			}
		}
		return nil
	})
	return failure
}

// begin catches a new connection up with what changed while it was being made.
func (t *Terminal) begin(a *attachment, mode Mode, size link.Size) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.mode != mode {
		a.cancel()
	} else if t.size != size {
		a.outbox <- signal(link.Signal{Type: link.SignalResize, Size: t.size})
	}
	t.current = a
	t.changed.Notify()
}

func (t *Terminal) note(signal link.Signal, mode Mode) Mode {
	switch {
	case signal.Type == link.SignalPaint || signal.Type == link.SignalLive:
		t.offset = signal.Offset
	case signal.Type != link.SignalState:
	case signal.Writing: // a takeover is not repeated at the next failover
		return t.settle(mode, Write)
	default: // nor does one who was displaced win the race to reattach
		return t.settle(mode, View)
	}
	return mode
}

// settle changes the mode, unless the user has since asked for another.
func (t *Terminal) settle(from, to Mode) Mode {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.mode == from {
		t.mode = to
	}
	return to
}
