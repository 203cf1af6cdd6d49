package soak

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
)

const site = "app." + regenttest.Zone

// work is a little of everything that a cluster does.
type work struct {
	b        *testing.B
	c        *regenttest.Publisher
	jobs     []job
	target   string
	shell    string // a session that lasts
	visitors []*http.Client
	hooks    atomic.Int64
}

type job struct {
	name  string
	every int // seconds
	run   func(turn int)
	runs  int
}

func newWork(b *testing.B, c *regenttest.Publisher) *work {
	w := &work{b: b, c: c, target: b.TempDir()}
	w.jobs = []job{
		{"reads", 1, w.read, 0}, {"writes", 1, w.write, 0}, {"visits", 2, w.visit, 0},
		{"sessions", 10, w.session, 0}, {"terminals", 10, w.terminal, 0}, {"refusals", 10, w.refusal, 0},
		{"backups", 300, w.backup, 0}, {"pairs of handovers", 180, w.handover, 0},
	}
	app := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hook" {
			w.hooks.Add(1)
		}
		_, _ = io.WriteString(reply, strings.Repeat("x", 10_000))
	}))
	b.Cleanup(app.Close)
	c.Publish(site, app.Listener.Addr().(*net.TCPAddr).Port)
	c.AwaitSite(site, sites.Live)
	for _, m := range c.Mains {
		w.visitors = append(w.visitors, c.Visitor(m))
	}
	c.MustRegent("webhook", "add", "soak", app.URL+"/hook")
	c.MustRegent("backup", "kit", "--out", filepath.Join(b.TempDir(), "kit"))
	// Every other run fails, which raises an alert, and the next clears it.
	c.MustRegent("schedule", "create", "flaky", "--cron", "* * * * *", "--", "sh", "-c", `rm "$0" || { touch "$0"; false; }`, filepath.Join(b.TempDir(), "failed"))
	w.shell = c.AwaitSession(c.Launch("sh", "-c", "while sleep 1; do date; done").ID, "running").ID
	return w
}

func (w *work) do(second int) {
	for i := range w.jobs {
		if j := &w.jobs[i]; second%j.every == 0 {
			j.run(j.runs)
			j.runs++
		}
	}
}

func (w *work) String() (done string) {
	for _, j := range w.jobs {
		done += fmt.Sprintf("%d %s, ", j.runs, j.name)
	}
	return done + fmt.Sprintf("%d scheduled runs, %d webhook deliveries", w.c.Count(`SELECT count(*) FROM schedule_runs`), w.hooks.Load())
}

// read takes a new connection, to each main in turn.
func (w *work) read(turn int) {
	lists := []string{"sessions", "machines", "inbox", "schedules", "sites", "audit", "cluster"}
	reply := w.c.Send(w.c.Mains[turn%len(w.c.Mains)], regenttest.Request{Path: client.Path(lists[turn%len(lists)]), Token: w.c.Token})
	require.Equal(w.b, http.StatusOK, reply.Status, reply.Body)
}

func (w *work) write(int) {
	regenttest.Post[projects.Project](w.c.Cluster, client.Path("projects"), projects.New{Name: api.Name(api.NewID())})
}

func (w *work) visit(turn int) {
	visitor := w.visitors[turn%len(w.visitors)]
	defer visitor.CloseIdleConnections()
	reply, err := visitor.Get("https://" + site)
	require.NoError(w.b, err)
	defer reply.Body.Close()
	size, err := io.Copy(io.Discard, reply.Body)
	require.NoError(w.b, err)
	require.EqualValues(w.b, 10_000, size)
}

func (w *work) session(int) {
	id := w.c.Launch("seq", "1000").ID
	require.NoError(w.b, w.c.Client.CopyOutput(w.b.Context(), id, true, io.Discard, func(string) {}))
	w.c.AwaitSession(id, "exited")
	regenttest.Post[any](w.c.Cluster, client.Path("sessions", id, "archive"), nil)
}

// glance is a screen that leaves once it has been painted.
type glance struct {
	io.Writer
	leave context.CancelFunc
}

func (glance) Trouble(error) {}

func (g glance) Signal(s link.Signal) error {
	if s.Type == link.SignalLive {
		g.leave()
	}
	return nil
}

func (w *work) terminal(int) {
	ctx, leave := context.WithTimeout(w.b.Context(), regenttest.Patience)
	defer leave()
	err := w.c.Client.Terminal(w.shell, client.Takeover, link.Size{}).Run(ctx, glance{io.Discard, leave})
	require.ErrorIs(w.b, ctx.Err(), context.Canceled, err)
}

func (w *work) refusal(turn int) {
	reply := w.c.Send(w.c.Mains[turn%len(w.c.Mains)], regenttest.Request{Path: client.Path("sessions"), Token: "expired"})
	require.Equal(w.b, http.StatusUnauthorized, reply.Status)
}

func (w *work) backup(int) { w.c.MustRegent("backup", "create", "--to", w.target) }

// handover ends at the same main each time, so that its figures can be compared.
func (w *work) handover(int) {
	w.c.Heal()
	for _, heir := range []string{"b", "a"} {
		regenttest.Await(w.b, heir+" leads", func() bool { return w.c.Status().Leader == heir || w.c.Regent("cluster", "handover", heir).Code == 0 })
	}
}
