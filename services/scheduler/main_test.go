package scheduler_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/scheduler/plan"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// never is an expression whose slot no test waits for.
const never = "@at 2999-01-01 00:00"

type story struct {
	*regenttest.Cluster
	t *testing.T
}

func begin(t *testing.T, mains int) story {
	t.Parallel()
	return story{regenttest.Start(t, regenttest.Options{Mains: mains, Brokers: 1}), t}
}

func (s story) schedule(args ...string) string {
	s.t.Helper()
	return s.MustRegent(append([]string{"schedule"}, args...)...)
}

func (s story) show(name string) scheduler.Schedule {
	s.t.Helper()
	return regenttest.Get[scheduler.Schedule](s.Cluster, client.Path("schedules", name))
}

func (s story) awaitState(name string, state scheduler.State) {
	s.t.Helper()
	regenttest.Await(s.t, name+" is "+string(state), func() bool { return s.show(name).State == state })
}

// history is oldest first.
func (s story) history(name string) []scheduler.Run {
	s.t.Helper()
	list, err := client.List[scheduler.Run](s.t.Context(), s.Client, client.Path("schedules", name, "runs"), nil, 0)
	require.NoError(s.t, err)
	slices.Reverse(list.Items)
	return list.Items
}

// awaitRuns waits for n records with an outcome, and returns all that have it.
func (s story) awaitRuns(name string, n int, outcome plan.Outcome) (runs []scheduler.Run) {
	s.t.Helper()
	regenttest.Await(s.t, name+" has records that are "+string(outcome), func() bool {
		runs = slices.DeleteFunc(s.history(name), func(r scheduler.Run) bool { return r.Outcome != outcome })
		return len(runs) >= n
	})
	return runs
}

func (s story) awaitAlerts(name string, kinds ...inbox.Kind) {
	s.t.Helper()
	regenttest.Await(s.t, "the inbox has what it should of "+name, func() bool {
		var found []inbox.Kind
		for _, item := range regenttest.Get[api.List[inbox.Item]](s.Cluster, client.Path("inbox")).Items {
			if item.Subject == name {
				found = append(found, item.Kind)
			}
		}
		return slices.Equal(found, kinds)
	})
}

// tamper changes rows behind the product's back.
func (s story) tamper(sql string, args ...any) {
	s.t.Helper()
	tx, err := s.DB.Begin(s.t.Context())
	require.NoError(s.t, err)
	_, err = tx.Exec(s.t.Context(), `SELECT regent_admit()`)
	require.NoError(s.t, err)
	_, err = tx.Exec(s.t.Context(), sql, args...)
	require.NoError(s.t, err)
	require.NoError(s.t, tx.Commit(s.t.Context()))
}

// neglect makes a schedule look as if nobody had planned for it since cursor.
func (s story) neglect(name string, cursor time.Time) {
	s.t.Helper()
	s.tamper(`UPDATE schedules SET cursor = $2, wake_at = $2 WHERE name = $1`, name, cursor)
}

func (s story) send(token, method, path string, body any) regenttest.Reply {
	s.t.Helper()
	text, err := json.Marshal(body)
	require.NoError(s.t, err)
	if method == http.MethodGet || body == nil {
		text = nil
	}
	return s.Send(s.Leader(), regenttest.Request{Method: method, Path: client.Path("schedules") + path, Token: token, Body: string(text)})
}

// diary is a command that notes its slot, and the means to read the notes.
func (s story) diary() (command []string, slots func() []string) {
	path := filepath.Join(s.t.TempDir(), "slots")
	require.NoError(s.t, os.WriteFile(path, nil, 0o600))
	return []string{"--", "sh", "-c", `echo "$REGENT_SCHEDULED_AT" >>"$0"`, path}, func() []string {
		text, err := os.ReadFile(path)
		require.NoError(s.t, err)
		return slices.Sorted(slices.Values(strings.Fields(string(text))))
	}
}
