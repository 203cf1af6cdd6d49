package sessions_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// script is a session that runs shell text in a folder of its own.
type script struct {
	t   *testing.T
	c   *regenttest.Cluster
	id  string
	dir string
}

func run(t *testing.T, c *regenttest.Cluster, in sessions.New, text string) script {
	t.Helper()
	in.Machine, in.Dir, in.Command = "m1", t.TempDir(), []string{"sh", "-c", text}
	return script{t, c, create(c, in).ID, in.Dir}
}

func create(c *regenttest.Cluster, in sessions.New) sessions.Session {
	return regenttest.Post[sessions.Session](c, client.Path("sessions"), in)
}

func (s script) session() sessions.Session {
	return regenttest.Get[sessions.Session](s.c, client.Path("sessions", s.id))
}

func (s script) await(state string) sessions.Session {
	s.t.Helper()
	return s.c.AwaitSession(s.id, state)
}

func (s script) words(file string) []string {
	text, _ := os.ReadFile(filepath.Join(s.dir, file))
	return strings.Fields(string(text))
}

// pids waits until the script has written n process IDs to the file pids.
func (s script) pids(n int) (pids []int) {
	s.t.Helper()
	regenttest.Await(s.t, "its processes have started", func() bool { return len(s.words("pids")) >= n })
	for _, word := range s.words("pids") {
		pid, err := strconv.Atoi(word)
		require.NoError(s.t, err)
		pids = append(pids, pid)
	}
	return pids
}

func (s script) wantNoneLeft(n int) {
	s.t.Helper()
	for _, pid := range s.pids(n) {
		require.ErrorIs(s.t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
}

func (s script) release() {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, "released"), nil, 0o600))
}

const untilReleased = `until [ -e released ]; do sleep 0.02; done; `

func listed(c *regenttest.Cluster, query string) (ids []string) {
	for _, s := range regenttest.Get[api.List[sessions.Session]](c, client.Path("sessions")+"?"+query).Items {
		ids = append(ids, s.ID)
	}
	return ids
}

// audited counts a session's audit rows for one action.
func (s script) audited(action string) int {
	return s.c.Count(`SELECT count(*) FROM audit WHERE subject = $1 AND action = $2 AND refusal = ''`, s.id, action)
}
