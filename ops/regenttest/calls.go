package regenttest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/qualify/rig"
)

// Get reads as the owner, and fails the test on an error.
func Get[T any](c *Cluster, path string) T {
	c.t.Helper()
	out, err := client.Get[T](c.t.Context(), c.Client, path)
	require.NoError(c.t, err)
	return out
}

// Post makes a change as the owner, and fails the test on an error.
func Post[T any](c *Cluster, path string, in any) T {
	c.t.Helper()
	out, err := client.Post[T](c.t.Context(), c.Client, path, in)
	require.NoError(c.t, err)
	return out
}

// Count runs a query for one number on the cluster's database.
func (c *Cluster) Count(sql string, args ...any) int {
	c.t.Helper()
	return postgrestest.Value[int](c.t, c.DB, sql, args...)
}

// Request is one HTTP request, sent once and exactly as given.
type Request struct {
	Method, Path, Body string // GET by default
	Token, Key         string // Authorization and Idempotency-Key, if set
	Header             http.Header
}

// Reply is what came back.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

func (r Reply) decode(into any) error { return json.Unmarshal([]byte(r.Body), into) }

// Send sends a request to one main.
func (c *Cluster) Send(m *rig.Main, r Request) Reply {
	c.t.Helper()
	reply, err := c.try(m, r)
	require.NoError(c.t, err)
	return reply
}

// SendLater is Send for a request that will be held up.
func (c *Cluster) SendLater(m *rig.Main, r Request) (wait func() Reply) {
	var reply Reply
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = c.try(m, r)
		done <- err
	}()
	return func() Reply {
		c.t.Helper()
		require.NoError(c.t, <-done)
		return reply
	}
}

func (c *Cluster) try(m *rig.Main, r Request) (Reply, error) {
	req, err := http.NewRequestWithContext(c.t.Context(), cmp.Or(r.Method, http.MethodGet), m.URL()+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return Reply{}, err
	}
	maps.Copy(req.Header, r.Header)
	if r.Token != "" {
		req.Header.Set("Authorization", "Bearer "+r.Token)
	}
	if r.Key != "" {
		req.Header.Set("Idempotency-Key", r.Key)
	}
	reply, err := c.http.Do(req)
	if err != nil {
		return Reply{}, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return Reply{reply.StatusCode, reply.Header, string(body)}, err
}

// Result is how a run of the CLI ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Regent runs the CLI as the owner.
func (c *Cluster) Regent(args ...string) Result {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), Patience)
	defer cancel()
	return Run(c.t, c.Command(ctx, args...))
}

// MustRegent is Regent for a run that must succeed. It returns the output,
// without surrounding space.
func (c *Cluster) MustRegent(args ...string) string {
	c.t.Helper()
	result := c.Regent(args...)
	require.Zero(c.t, result.Code, "regent %v: %s", args, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	require.NotContains(t, stderr.String(), "DATA RACE")
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}
