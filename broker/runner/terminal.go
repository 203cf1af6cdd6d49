package runner

import (
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/creack/pty"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/screen"
)

const (
	// recentSize is how far a viewer can fall behind, or be away, and miss
	// nothing. Beyond that it is shown the screen afresh.
	recentSize = 2 << 20
	// farewellTimeout is how long viewers get to take a command's last output.
	farewellTimeout = time.Second
)

// terminal shares the command's terminal among viewers, of whom one may write.
// Output never waits for a viewer, and input never passes through tmux, so no
// key means anything to tmux.
type terminal struct {
	pane    *pane
	opened  chan struct{} // closed once folder and command are set
	folder  Folder
	command io.Writer
	typing  chan struct{} // held while input is written, so that none interleaves

	output sync.Mutex // held from the filter to tmux, so that a capture has an offset
	filter screen.Filter

	mu       sync.Mutex
	recent   []byte // a ring, made for the first viewer
	from, to int64  // the offsets that it holds
	viewers  map[*viewer]bool
	writer   *viewer
	size     link.Size
	empty    chan struct{} // made when the command ends; closed when all viewers have left
}

func newTerminal() *terminal {
	// An offset that a viewer kept from an earlier runner means nothing here.
	// These stay exact in JavaScript.
	start := 1 + rand.Int64N(1<<52)
	return &terminal{
		pane: ownPane(), opened: make(chan struct{}), typing: make(chan struct{}, 1),
		from: start, to: start, viewers: map[*viewer]bool{},
	}
}

// open connects the command's input, and lets viewers in.
func (t *terminal) open(folder Folder, command io.Writer) {
	t.size.Rows, t.size.Columns, _ = pty.Getsize(os.Stdin) // it gave the command its size
	t.folder, t.command = folder, command
	close(t.opened)
	go t.pane.passOn(command)
}

// Write takes the command's output to the viewers, and then to tmux.
func (t *terminal) Write(output []byte) (int, error) {
	t.output.Lock()
	defer t.output.Unlock()
	whole, shown := t.filter.Feed(output)
	t.publish(shown)
	_, _ = os.Stdout.Write(whole) // the command outlasts a tmux that has failed
	return len(output), nil
}

func (t *terminal) publish(shown []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.recent == nil {
		return
	}
	for len(shown) > 0 {
		n := copy(t.recent[t.to%recentSize:], shown)
		shown, t.to = shown[n:], t.to+int64(n)
	}
	t.from = max(t.from, t.to-recentSize)
	t.wakeAll()
}

func (t *terminal) wakeAll() {
	for v := range t.viewers {
		offer(v.wake, struct{}{})
	}
}

// paint returns the screen, and the offset of the output that follows it.
func (t *terminal) paint() ([]byte, int64, error) {
	t.output.Lock()
	defer t.output.Unlock()
	capture, err := t.pane.capture()
	if err != nil {
		return nil, 0, err
	}
	paint, err := t.filter.Paint(capture)
	return paint, t.to, err // which changes only under both locks
}

// close returns once the viewers have had the last output, or their chance to.
func (t *terminal) close() {
	t.mu.Lock()
	t.empty = make(chan struct{})
	watched := len(t.viewers) > 0
	t.wakeAll()
	t.mu.Unlock()
	if watched {
		select {
		case <-t.empty:
		case <-time.After(farewellTimeout):
		}
	}
}

// join admits a viewer, unless the command has ended. It becomes the writer if
// it asks, and either there is none, or it takes over, or it replaces itself.
func (t *terminal) join(v *viewer) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.empty != nil {
		return false
	}
	if t.recent == nil {
		t.recent = make([]byte, recentSize)
	}
	t.viewers[v] = true
	if w := v.Writer; w != nil && (t.writer == nil || w.Takeover || w.Client != "" && w.Client == t.writer.Writer.Client && w.Person == t.writer.Writer.Person) {
		t.writer = v
		t.wakeAll()
	}
	return true
}

func (t *terminal) leave(v *viewer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.viewers, v)
	if t.writer == v {
		t.writer = nil
		t.wakeAll()
	}
	if t.empty != nil && len(t.viewers) == 0 {
		close(t.empty)
	}
}

func (t *terminal) writes(v *viewer) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.writer == v
}

// resize goes through tmux, whose signal then resizes the command's terminal.
func (t *terminal) resize(v *viewer, size link.Size) {
	t.mu.Lock()
	wanted := t.writer == v && size.Valid() && size != t.size
	t.mu.Unlock()
	if wanted && t.pane.resize(size) == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.size = size
		t.wakeAll()
	}
}
