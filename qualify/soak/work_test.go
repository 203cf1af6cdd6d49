package soak

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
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
	"github.com/regent/regent/services/sessions"
)

const site = "app." + regenttest.Zone

// work is a little of everything that a cluster does.
type work struct {
	b        *testing.B
	c        *regenttest.Publisher
	jobs     []job
	trust    *tls.Config
	target   string
	shell    string // a session that lasts
	visitors []*http.Client
	hooks    atomic.Int64
}

type job struct {
	name  string
	every int // seconds
	run   func(ctx context.Context, turn int) error
	runs  int
}

func newWork(b *testing.B, c *regenttest.Publisher) *work {
	trust, err := client.Trust(c.CAFile())
	require.NoError(b, err)
	w := &work{b: b, c: c, trust: trust, target: b.TempDir()}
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

// do lets the soak go on after a failure, so that it still gives its figures.
func (w *work) do(second int) {
	for i := range w.jobs {
		if j := &w.jobs[i]; second%j.every == 0 {
			ctx, cancel := context.WithTimeout(w.b.Context(), regenttest.Patience)
			if err := j.run(ctx, j.runs); err != nil {
				fmt.Printf("second %d: one of the %s failed: %v\n", second, j.name, err)
				w.b.Fail()
			}
			cancel()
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

// get takes a new connection, to each main in turn.
func (w *work) get(ctx context.Context, turn int, token, list string) error {
	c := client.New(client.Config{Mains: w.c.URLs(), Token: token, TLS: w.trust})
	defer c.Close()
	_, err := c.From(ctx, w.c.URLs()[turn%len(w.c.Mains)], client.Path(list))
	return err
}

func (w *work) read(ctx context.Context, turn int) error {
	lists := []string{"sessions", "machines", "inbox", "schedules", "sites", "audit", "cluster"}
	return w.get(ctx, turn, w.c.Token, lists[turn%len(lists)])
}

func (w *work) refusal(ctx context.Context, turn int) error {
	err := w.get(ctx, turn, "expired", "sessions")
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusUnauthorized {
		return nil
	}
	return cmp.Or(err, errors.New("it was let in"))
}

func (w *work) write(ctx context.Context, _ int) error {
	return w.c.Client.Do(ctx, http.MethodPost, client.Path("projects"), projects.New{Name: api.Name(api.NewID())}, nil)
}

func (w *work) visit(_ context.Context, turn int) error {
	visitor := w.visitors[turn%len(w.visitors)]
	defer visitor.CloseIdleConnections()
	reply, err := visitor.Get("https://" + site)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err := io.Copy(io.Discard, reply.Body); err != nil || reply.StatusCode == http.StatusOK {
		return err
	}
	return errors.New(reply.Status)
}

func (w *work) session(ctx context.Context, _ int) error {
	s, err := client.Post[sessions.Session](ctx, w.c.Client, client.Path("sessions"), sessions.New{Machine: "m1", Command: []string{"seq", "1000"}})
	if err != nil {
		return err
	}
	copied := w.c.Client.CopyOutput(ctx, s.ID, true, io.Discard, func(string) {})
	_, ended := w.c.Client.AwaitEnd(ctx, s.ID, func(string) {})
	return errors.Join(copied, ended, w.c.Client.Do(ctx, http.MethodPost, client.Path("sessions", s.ID, "archive"), nil, nil))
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

func (w *work) terminal(ctx context.Context, _ int) error {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	err := w.c.Client.Terminal(w.shell, client.Takeover, link.Size{}).Run(ctx, glance{io.Discard, leave})
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return cmp.Or(err, errors.New("its session has ended"))
}

func (w *work) backup(ctx context.Context, _ int) error {
	_, err := w.c.CLI(ctx, "backup", "create", "--to", w.target)
	return err
}

// handover ends at the same main each time, so that its figures can be compared.
func (w *work) handover(ctx context.Context, _ int) (err error) {
	for _, heir := range []string{"b", "a"} {
		err = errors.Join(err, w.c.AwaitHealthy(ctx))
		if status, _ := w.c.Client.Status(ctx); status.Leader != heir {
			_, refusal := w.c.CLI(ctx, "cluster", "handover", heir)
			err = errors.Join(err, refusal)
		}
	}
	return err
}
