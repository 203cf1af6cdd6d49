package link

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	echo  = Query[string, string]{"echo"}
	flood = Query[struct{}, struct{}]{"flood"}
	typer = Command[struct{}, struct{}]{"typer"}

	handlers = []Handler{
		echo.Reply(func(_ context.Context, in string) (string, error) { return in, nil }),
		flood.Stream(func(_ context.Context, _ struct{}, s *Stream) (err error) {
			for err == nil {
				_, err = s.Write(make([]byte, MaxData))
			}
			return err
		}),
	}
)

// wire is a TCP connection whose reads a test can hold up, as a full network would.
type wire struct {
	net.Conn
	jam sync.RWMutex
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	w.jam.RLock()
	defer w.jam.RUnlock()
	return n, err
}

// pair returns both ends of a link over a real WebSocket, and the broker's wire.
func pair(t *testing.T) (main, broker *Conn, w *wire) {
	accepted := make(chan *Conn, 1)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		ws, err := (&websocket.Upgrader{}).Upgrade(rw, r, nil)
		assert.NoError(t, err)
		conn, err := Server(ws)
		assert.NoError(t, err)
		accepted <- conn
	}))
	defer server.Close()
	dialer := websocket.Dialer{NetDial: func(network, address string) (net.Conn, error) {
		conn, err := net.Dial(network, address)
		w = &wire{Conn: conn}
		return w, err
	}}
	ws, reply, err := dialer.Dial("ws"+strings.TrimPrefix(server.URL, "http"), nil)
	require.NoError(t, err)
	defer reply.Body.Close()
	broker, err = Client(ws)
	require.NoError(t, err)
	main = <-accepted
	t.Cleanup(main.Close)
	return main, broker, w
}

func serve(t *testing.T, broker *Conn, obey Obey, handlers ...Handler) {
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() { _ = broker.Serve(t.Context(), obey, handlers...) })
}

func answers(t *testing.T, c *Conn) bool {
	out, err := echo.Call(t.Context(), c, "hello")
	return err == nil && out == "hello"
}

func sized(size uint32, body string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, size), body...)
}

func whole(body string) []byte { return sized(uint32(len(body)), body) }

var malformed = [][]byte{
	sized(maxFrame+1, ""), sized(1<<32-1, "x"), whole(""), whole(`{"op": "echo"`), whole(`[]`), whole("{\"op\": \"\xff\"}"),
	whole(`{"op": "echo", "op": "echo"}`), whole(`{"op": "echo", "value": 1}`), whole(`{"value": ` + strings.Repeat("[", 20000)),
}

func TestAMalformedFrameCostsOnlyItsLink(t *testing.T) {
	healthy, broker, _ := pair(t)
	serve(t, broker, nil, handlers...)
	for _, frame := range malformed {
		main, broker, _ := pair(t)
		serve(t, broker, nil, handlers...)
		raw, err := main.session.OpenStream()
		require.NoError(t, err)
		_, _ = raw.Write(frame)
		rest, _ := io.ReadAll(raw)
		assert.Empty(t, rest, "%.40q", frame)
		assert.False(t, answers(t, main), "%.40q", frame)
		assert.True(t, answers(t, healthy))
	}
}

func TestAnUnknownOperationCostsOnlyItsStream(t *testing.T) {
	main, broker, _ := pair(t)
	serve(t, broker, nil, handlers...)
	_, err := Query[int, int]{"newer"}.Call(t.Context(), main, 1)
	assert.ErrorContains(t, err, "upgrade the older end")
	assert.True(t, answers(t, main))
}

func TestACrowdedLinkKeepsRoomForCommands(t *testing.T) {
	main, broker, _ := pair(t)
	linger := Query[struct{}, struct{}]{"linger"}
	serve(t, broker, nil, handlers[0], linger.Stream(func(ctx context.Context, _ struct{}, _ *Stream) error {
		<-ctx.Done()
		return nil
	}))
	opened := 0
	for ; main.Room() == nil; opened++ {
		_, err := linger.Open(t.Context(), main, struct{}{})
		require.NoError(t, err)
	}
	assert.Equal(t, 3584, opened)
	assert.True(t, answers(t, main))
}

func TestControlPassesAJammedLane(t *testing.T) {
	main, broker, _ := pair(t)
	lanes := make(chan *Conn, 1)
	dial := func(context.Context) (*Conn, error) { return <-lanes, nil }
	serve(t, broker, nil, WithLane(dial, nil, handlers)...)
	join := func() (*Conn, *wire) {
		mainEnd, brokerEnd, w := pair(t)
		lanes <- brokerEnd
		go main.Join(mainEnd)
		lane, err := main.Bulk(t.Context())
		require.NoError(t, err)
		return lane, w
	}

	lane, w := join()
	stream, err := flood.Open(t.Context(), lane, struct{}{})
	require.NoError(t, err)
	_, err = io.CopyN(io.Discard, stream, 1<<20)
	require.NoError(t, err)
	w.jam.Lock()
	assert.True(t, answers(t, main))
	w.jam.Unlock()

	// A lane is kept while it is in use, closed when idle, and dialled again.
	for range 2 {
		main.closeIfIdle(lane)
	}
	assert.True(t, answers(t, lane))
	lane.Close()
	lane, _ = join()
	main.closeIfIdle(lane)
	assert.False(t, lane.session.IsClosed())
	main.closeIfIdle(lane)
	assert.True(t, lane.session.IsClosed())

	lane, _ = join()
	main.Close()
	<-lane.session.CloseChan()
}

func TestADeposedLeadersBytesAreWithheld(t *testing.T) {
	main, broker, _ := pair(t)
	reign, depose := context.WithCancel(t.Context())
	defer depose()
	read := make(chan int, 1)
	serve(t, broker, func(Authority) (context.Context, error) { return reign, nil }, typer.Stream(func(_ context.Context, _ struct{}, s *Stream) error {
		_, _ = s.Read(make([]byte, 1)) // so the rest has arrived too
		depose()
		for err := error(nil); err == nil; _, err = s.Write([]byte{0}) { //nolint:revive // until the stream ends
		}
		n, _ := s.Read(make([]byte, 10))
		read <- n
		return nil
	}))
	stream, err := typer.Open(t.Context(), main, Authority{Epoch: 1}, struct{}{})
	require.NoError(t, err)
	_, err = stream.Write([]byte("rm -rf"))
	require.NoError(t, err)
	assert.Zero(t, <-read)
}

func FuzzFrames(f *testing.F) {
	for _, seed := range malformed {
		f.Add(seed)
	}
	f.Add(whole(`{"op": "launch", "authority": {"generation": 1, "generation_id": "x", "epoch": 2}, "value": {"id": "a", "command": ["sh"]}}`))
	f.Add(append(whole(`{"error": {"message": "no", "stale": true}}`), whole(`{"value": [{"offset": 1, "status": {"state": "exited"}}]}`)...))
	f.Add(sized(100, `{"op"`))
	f.Fuzz(func(t *testing.T, input []byte) {
		for r := bytes.NewReader(input); ; {
			first, err := readFrame(r)
			if err != nil {
				return
			}
			for _, into := range []any{&Session{}, &[]Event{}, &Attachment{}, &Input{}, &Roster{}} {
				if err := decode(first.Value, into); err != nil {
					require.Equal(t, ErrMalformed, err) // which quotes nothing
				}
			}
			var written bytes.Buffer
			require.NoError(t, writeFrame(&written, first, nil))
			second, err := readFrame(&written)
			require.NoError(t, err)
			first.Value, second.Value = nil, nil // whose spacing may differ
			require.Equal(t, first, second)
		}
	})
}

func FuzzChannel(f *testing.F) {
	signal := func(body string) []byte { return sized(signalBit|uint32(len(body)), body) }
	f.Add(append(whole("\xe2\x82"), signal(`{"type": "resize", "columns": 80, "rows": 24}`)...))
	f.Add(signal(`{"type": "resize", "columns": 0, "rows": 0}`))
	f.Add(signal(`{"type": "live", "offset": 1e99}`))
	f.Add(sized(MaxData+1, strings.Repeat("x", MaxData+1)))
	f.Add(sized(5, "x"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for channel := Framed(bytes.NewBuffer(bytes.Clone(input))); ; {
			data, signal, err := channel.Next()
			if err != nil {
				return
			}
			require.LessOrEqual(t, len(data), MaxData)
			if signal != nil {
				require.True(t, signal.Type != SignalResize || signal.Valid())
				again, err := decodeSignal(signal.encode())
				require.NoError(t, err)
				require.Equal(t, signal, again)
			}
		}
	})
}
