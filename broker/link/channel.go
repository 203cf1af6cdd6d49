package link

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// PulseEvery is how often a machine shows that a quiet channel is alive.
	PulseEvery = 2 * time.Second
	// MaxData is the most that Next returns at once.
	MaxData   = 32 << 10
	maxSignal = 4 << 10
	signalBit = 1 << 31
)

// Channel carries a terminal or a forwarded connection: raw bytes, and signals
// in their place among them. One goroutine may read while any number write.
type Channel interface {
	io.Writer
	Signal(Signal) error
	// Next returns a signal, or else data that is valid until the next call.
	Next() ([]byte, *Signal, error)
}

// Signal is what a channel carries beside its bytes. Unknown types are ignored.
type Signal struct {
	Type SignalType `json:"type"`
	Size
	Offset  int64  `json:"offset,omitzero"`
	Writer  string `json:"writer,omitempty"`
	Writing bool   `json:"writing,omitzero"`
}

// SignalType says what a Signal means.
type SignalType string

// The types of signal.
const (
	SignalState  SignalType = "state"  // the Size, who the Writer is, and whether that is you
	SignalPaint  SignalType = "paint"  // what follows draws the whole screen; to a machine, asks for that
	SignalLive   SignalType = "live"   // what follows is output, from Offset on
	SignalResize SignalType = "resize" // from the writer, with a Size
	SignalPulse  SignalType = "pulse"
	SignalEOF    SignalType = "eof" // the sender of a forwarded connection has no more to send
	SignalEnd    SignalType = "end" // the machine has finished; without this, a channel broke
)

// Relay copies messages until either side fails.
func Relay(to, from Channel) error {
	for {
		data, signal, err := from.Next()
		switch {
		case err != nil:
		case signal != nil:
			err = to.Signal(*signal)
		default:
			_, err = to.Write(data)
		}
		if err != nil {
			return err
		}
	}
}

// Framed makes a channel of a stream of bytes. A message is its length, whose
// top bit marks a signal, and then its data or its JSON.
func Framed(stream io.ReadWriter) Channel { return &framed{stream: stream} }

type framed struct {
	stream io.ReadWriter
	in     []byte

	mu  sync.Mutex
	out []byte
}

func (f *framed) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, MaxData) {
		if err := f.write(0, part); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (f *framed) Signal(signal Signal) error { return f.write(signalBit, signal.encode()) }

func (f *framed) write(kind uint32, body []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.out = append(binary.BigEndian.AppendUint32(f.out[:0], kind|uint32(len(body))), body...)
	_, err := f.stream.Write(f.out)
	return err
}

func (f *framed) Next() ([]byte, *Signal, error) {
	if err := f.read(4); err != nil {
		return nil, nil, err
	}
	header := binary.BigEndian.Uint32(f.in)
	size := header &^ signalBit
	if size > MaxData {
		return nil, nil, fmt.Errorf("%w: %d bytes is over the limit of %d", ErrMalformed, size, MaxData)
	}
	if err := f.read(int(size)); err != nil {
		return nil, nil, err
	}
	if header&signalBit == 0 {
		return f.in, nil, nil
	}
	signal, err := decodeSignal(f.in)
	return nil, signal, err
}

func (f *framed) read(size int) error {
	f.in = slices.Grow(f.in[:0], size)[:size]
	_, err := io.ReadFull(f.stream, f.in)
	return err
}

func (s Signal) encode() []byte {
	body, _ := json.Marshal(s, jsontext.AllowInvalidUTF8(true)) // strings and numbers always encode
	return body
}

func decodeSignal(body []byte) (*Signal, error) {
	var signal Signal
	if len(body) > maxSignal || decode(body, &signal) != nil {
		return nil, fmt.Errorf("%w: a signal is a JSON object of at most %d bytes", ErrMalformed, maxSignal)
	}
	if signal.Type == SignalResize && !signal.Valid() {
		return nil, fmt.Errorf("%w: columns and rows must be from 1 to %d", ErrMalformed, MaxSide)
	}
	return &signal, nil
}
