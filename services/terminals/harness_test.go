package terminals_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// story is a test with a cluster.
type story struct {
	*regenttest.Cluster
	t *testing.T
}

func begin(t *testing.T, mains int) story {
	t.Parallel()
	return story{regenttest.Start(t, regenttest.Options{Mains: mains, Brokers: 1}), t}
}

// shell starts a script, which has a file of its own as $0, and waits until it prints "ready".
func (s story) shell(script string) (id, file string) {
	s.t.Helper()
	file = filepath.Join(s.t.TempDir(), "file")
	id = s.Launch("sh", "-c", script, file).ID
	_, err := s.Client.AwaitText(s.t.Context(), id, "ready", 0, func(string) {})
	require.NoError(s.t, err)
	s.AwaitSession(id, "running")
	return id, file
}

// recorder is a script that keeps all its input, and echoes it unchanged.
const recorder = `stty raw -echo; : >"$0"; printf ready; exec tee "$0"`

// awaitFile waits until the file ends as want does, and then demands all of want.
func (s story) awaitFile(file, want string) {
	s.t.Helper()
	var got []byte
	regenttest.Await(s.t, "the input arrives", func() bool {
		got, _ = os.ReadFile(file)
		return bytes.HasSuffix(got, []byte(want[max(0, len(want)-4):]))
	})
	require.Truef(s.t, bytes.Equal(got, []byte(want)), "got %d bytes, %.200q; want %d, %.200q", len(got), got, len(want), want)
}

// handshake opens a WebSocket as the dashboard would, or returns the refusal.
func (s story) handshake(m *rig.Main, path string, header http.Header) (*socket, int, string) {
	s.t.Helper()
	trust, err := client.Trust(s.CAFile())
	require.NoError(s.t, err)
	ws, reply, err := (&websocket.Dialer{TLSClientConfig: trust}).DialContext(s.t.Context(), "wss://"+m.Listen+"/api/v1/sessions/"+path, header)
	require.NotNil(s.t, reply, err)
	defer reply.Body.Close()
	if err != nil {
		body, _ := io.ReadAll(reply.Body)
		return nil, reply.StatusCode, string(body)
	}
	s.t.Cleanup(func() { ws.Close() })
	return &socket{Conn: ws, t: s.t}, reply.StatusCode, ""
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

// open returns a terminal's socket once its screen has been painted.
func (s story) open(m *rig.Main, token, path string) *socket {
	s.t.Helper()
	ws, _, refusal := s.handshake(cmp.Or(m, s.Mains[0]), path, bearer(cmp.Or(token, s.Token)))
	require.NotNil(s.t, ws, refusal)
	ws.until(func() bool { return ws.last.Type == link.SignalLive })
	ws.seen = nil
	return ws
}

type socket struct {
	*websocket.Conn
	t           *testing.T
	seen        []byte
	state, last link.Signal
	paints      int
}

func (s *socket) read() error {
	require.NoError(s.t, s.SetReadDeadline(time.Now().Add(regenttest.Patience)))
	kind, message, err := s.ReadMessage()
	if err != nil || kind == websocket.BinaryMessage {
		s.seen = append(s.seen, message...)
		return err
	}
	s.last = link.Signal{}
	require.NoError(s.t, json.Unmarshal(message, &s.last))
	switch s.last.Type {
	case link.SignalState:
		s.state = s.last
	case link.SignalPaint:
		s.paints++
	}
	return nil
}

func (s *socket) until(done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(regenttest.Patience); !done(); {
		require.NoError(s.t, s.read())
		require.True(s.t, time.Now().Before(deadline), "gave up after %.300q", s.seen)
	}
}

func (s *socket) see(text string) {
	s.t.Helper()
	s.until(func() bool { return bytes.Contains(s.seen[max(0, len(s.seen)-2*link.MaxData):], []byte(text)) })
}

// end returns why the socket closed.
func (s *socket) end() (err error) {
	s.t.Helper()
	for deadline := time.Now().Add(regenttest.Patience); err == nil; err = s.read() {
		require.True(s.t, time.Now().Before(deadline), "the socket stays open")
	}
	return err
}

func (s *socket) send(kind int, message string) {
	s.t.Helper()
	require.NoError(s.t, s.WriteMessage(kind, []byte(message)))
}

func (s *socket) write(input string) { s.send(websocket.BinaryMessage, input) }

// window is a user's terminal, played by a tmux server of the test's own.
type window struct {
	t   *testing.T
	dir string
	env []string
}

// window runs the CLI in an 80x24 terminal, which then shows its exit code.
func (s story) window(args ...string) window {
	s.t.Helper()
	w := window{s.t, s.t.TempDir(), s.Command(s.t.Context()).Env}
	w.tmux(append([]string{"start-server", ";", "set", "-g", "status", "off", ";", "new-session", "-d", "-x", "80", "-y", "24",
		"sh", "-c", `"$@"; echo "exit $?"; exec cat`, "sh", s.Binary}, args...)...)
	s.t.Cleanup(func() { w.tmux("kill-server") })
	return w
}

func (w window) tmux(args ...string) string {
	w.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", "tmux.sock"}, args...)...)
	cmd.Dir, cmd.Env = w.dir, w.env
	out, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "%s", out)
	return string(out)
}

func (w window) press(keys ...string) { w.tmux(append([]string{"send-keys"}, keys...)...) }

func (w window) see(text string) {
	w.t.Helper()
	var screen string
	defer func() {
		if w.t.Failed() {
			w.t.Log(screen)
		}
	}()
	regenttest.Await(w.t, "the window shows "+text, func() bool {
		screen = w.tmux("capture-pane", "-pJ")
		return strings.Contains(screen, text)
	})
}

// picture is all that a terminal shows, and the modes that it is in.
func (w window) picture(target string) string {
	return w.tmux("capture-pane", "-pe", "-t", target, ";", "display-message", "-p", "-t", target,
		"#{pane_width}x#{pane_height} #{cursor_x},#{cursor_y} #{alternate_on} #{cursor_flag} #{keypad_cursor_flag} #{mouse_any_flag} #{scroll_region_upper}-#{scroll_region_lower}")
}

// mirrors waits until the window is just as the broker's tmux has the session.
func (s story) mirrors(w window, id string) {
	s.t.Helper()
	var got, want string
	defer func() { require.Equal(s.t, want, got) }()
	regenttest.Await(s.t, "the window mirrors the session", func() bool {
		got, want = w.picture(":"), window{t: s.t, dir: s.Brokers[0].Dir}.picture("="+id+":")
		return got == want
	})
}
