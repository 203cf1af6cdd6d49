package broker_test

import (
	"context"
	"log/slog"
	"net"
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
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// standIn is a test in the place of a real broker's only main, with that main's
// key and address, so that it decides what is sent and what is heard.
type standIn struct {
	t         *testing.T
	broker    *rig.Broker
	links     chan *link.Conn
	conn      *link.Conn
	authority link.Authority
	committed link.Offset
}

func newStandIn(t *testing.T) *standIn {
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1})
	c.Mains[0].Kill()
	folder, err := cluster.OpenFolder(c.Mains[0].Dir)
	require.NoError(t, err)
	port, err := net.Listen("tcp", c.Mains[0].Listen)
	require.NoError(t, err)
	node, err := cluster.Start(cluster.Config{Folder: folder, Store: folder.Store(), Listener: port, Address: c.Mains[0].Address, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { node.Close(); folder.Close() })

	m := &standIn{t: t, broker: c.Brokers[0], links: make(chan *link.Conn, 100), authority: link.Authority{Generation: 7, GenerationID: "seven", Epoch: 1}}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ws, err := (&websocket.Upgrader{Subprotocols: []string{link.Subprotocol}}).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		if conn, err := link.Server(ws); err == nil {
			m.links <- conn
			_ = conn.Serve(t.Context(), nil, link.WatchRoster.Stream(func(ctx context.Context, _ struct{}, _ *link.Stream) error {
				<-ctx.Done()
				return nil
			}))
		}
	})}
	go server.Serve(node.HTTPListener()) //nolint:errcheck // it ends by being closed
	t.Cleanup(func() { server.Close() })
	m.awaitLink()
	return m
}

func (m *standIn) ctx() context.Context {
	ctx, cancel := context.WithTimeout(m.t.Context(), regenttest.Patience)
	m.t.Cleanup(cancel)
	return ctx
}

func (m *standIn) awaitLink() {
	m.t.Helper()
	select {
	case m.conn = <-m.links:
	case <-time.After(regenttest.Patience):
		m.t.Fatal("the broker did not link: ", m.broker.Failure())
	}
}

func (m *standIn) startBroker() {
	m.t.Helper()
	require.NoError(m.t, m.broker.Start())
	m.awaitLink()
}

// job is a session that counts its runs, and exits with 7 once it is released.
type job struct {
	link.Session
	m   *standIn
	dir string
}

func (m *standIn) newJob() job {
	dir := m.t.TempDir()
	script := `echo $$ >>runs; until [ -e released ]; do sleep 0.02; done; exit 7`
	return job{link.Session{ID: api.NewID(), Attempt: 1, Command: []string{"sh", "-c", script}, Dir: dir}, m, dir}
}

func (j job) runs() int {
	runs, _ := os.ReadFile(filepath.Join(j.dir, "runs"))
	return strings.Count(string(runs), "\n")
}

func (j job) awaitRun() {
	j.m.t.Helper()
	regenttest.Await(j.m.t, "the command runs", func() bool { return j.runs() > 0 })
}

func (j job) release() {
	require.NoError(j.m.t, os.WriteFile(filepath.Join(j.dir, "released"), nil, 0o600))
}

func (j job) folder() string { return filepath.Join(j.m.broker.Dir, "sessions", j.ID) }

func (j job) launchAs(a link.Authority) error {
	_, err := link.Launch.Call(j.m.ctx(), j.m.conn, a, j.Session)
	return err
}

func (j job) launch() {
	j.m.t.Helper()
	require.NoError(j.m.t, j.launchAs(j.m.authority))
}

// send launches without waiting for the reply.
func (j job) send() *link.Stream {
	stream, err := link.Launch.Open(j.m.ctx(), j.m.conn, j.m.authority, j.Session)
	require.NoError(j.m.t, err)
	return stream
}

// hear follows the broker until it reports a session's end, commits what it
// heard if asked to, and returns the session's statuses.
func (m *standIn) hear(id string, commit bool, unfinished ...link.Wanted) (statuses []link.Status) {
	m.t.Helper()
	stream, err := link.Follow.Open(m.ctx(), m.conn, m.authority, link.Following{Committed: m.committed, Unfinished: unfinished})
	require.NoError(m.t, err)
	defer stream.Close()
	for heard := m.committed; ; require.NoError(m.t, stream.Send(heard)) {
		var events []link.Event
		require.NoError(m.t, stream.Receive(&events))
		for _, event := range events {
			heard++
			require.Equal(m.t, heard, event.Offset, "the spool has neither gaps nor repeats")
			if event.Session == id {
				statuses = append(statuses, event.Status)
			}
		}
		ended := len(statuses) > 0 && statuses[len(statuses)-1].State.Final()
		if commit || !ended {
			m.committed = heard
		}
		if ended {
			return statuses
		}
	}
}

// wantOnce ends the job, and checks that a new leader's repeat of its launch
// runs nothing, before or after, and is answered with how it went.
func (j job) wantOnce() {
	t := j.m.t
	t.Helper()
	j.m.authority.Epoch++
	j.launch()
	j.release()
	statuses := j.m.hear(j.ID, true)
	require.Equal(t, new(int32(7)), statuses[len(statuses)-1].ExitCode, "%+v", statuses)
	j.launch()
	require.Equal(t, statuses[len(statuses)-1], j.m.hear(j.ID, true)[0])
	require.Equal(t, 1, j.runs())
}

func (m *standIn) tmux(args ...string) string {
	out, _ := exec.Command("tmux", append([]string{"-S", filepath.Join(m.broker.Dir, "tmux.sock")}, args...)...).Output()
	return string(out)
}
