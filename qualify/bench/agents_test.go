package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/agent/hook"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/demo/standin"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

const (
	hookTrials       = 301
	permissionTrials = 61
	busyAgents       = 200
	// python is the system's own, since a version manager's shim would flatter the hook.
	python = "/usr/bin/python3"
)

// agentFleet is a cluster whose machine has the stand-in agent.
type agentFleet struct {
	*regenttest.Cluster
	b *testing.B
}

func startAgentFleet(b *testing.B) agentFleet {
	c := regenttest.Start(b, regenttest.Options{Mains: 3})
	broker, dir := c.NewBroker("m1"), filepath.Join(c.Dir, "bin")
	require.NoError(b, standin.Install(dir, c.Binary))
	broker.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
	require.NoError(b, c.StartBroker(b.Context(), broker))
	return agentFleet{c, b}
}

func (f agentFleet) launch(prompt string) string {
	return regenttest.Post[sessions.Session](f.Cluster, client.Path("sessions"), sessions.New{NewAgent: sessions.NewAgent{Agent: "claude", Prompt: prompt}}).ID
}

func (f agentFleet) await(count int, condition string) {
	regenttest.Await(f.b, condition, func() bool { return f.Count(`SELECT count(*) FROM sessions WHERE `+condition) == count })
}

// hooks starts an agent, and returns what prepares a hook of its session.
func (f agentFleet) hooks() func(input string, argv ...string) *exec.Cmd {
	id := f.launch("")
	f.await(1, `agent_state = 'idle'`)
	doors, _ := filepath.Glob(filepath.Join(f.Brokers[0].Dir, "sessions", id, "regent-agent-*"))
	require.Len(f.b, doors, 1)
	return func(input string, argv ...string) *exec.Cmd {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env, cmd.Stdin = append(os.Environ(), hook.Variable+"="+doors[0]), strings.NewReader(input)
		return cmd
	}
}

func toolHook(event, command, response string) string {
	return fmt.Sprintf(`{"hook_event_name": %q, "tool_name": "Bash", "tool_input": {"command": %q}, "tool_response": %q}`, event, command, response)
}

// BenchmarkHook times a hook from its start to its exit, by which its note is in
// the spool. The ways take turns.
func BenchmarkHook(b *testing.B) {
	f := startAgentFleet(b)
	prepare := f.hooks()
	ways := []struct {
		name, response string
		argv           []string
	}{
		{"python3 -c pass", "", []string{python, "-c", "pass"}},
		{"regent hook", "", []string{f.Binary, "hook"}},
		{"regent hook, through sh", "", []string{"/bin/sh", "-c", shellescape.Quote(f.Binary) + " hook"}},
		{"regent hook, with 100 KB of input", strings.Repeat("a line of output\n", 5600), []string{f.Binary, "hook"}},
	}
	took := make([]series, len(ways))
	for trial := range hookTrials {
		for i, way := range ways {
			cmd := prepare(toolHook("PostToolUse", fmt.Sprint("step ", trial, " ", i), way.response), way.argv...)
			began := time.Now()
			require.NoError(b, cmd.Run())
			took[i] = append(took[i], time.Since(began))
		}
	}
	f.await(1, fmt.Sprintf(`doing = 'finished Bash: step %d %d'`, hookTrials-1, len(ways)-1))
	for i, way := range ways {
		if slices.Sort(took[i]); i > 0 {
			atMost(b, fmt.Sprintf("%-36s %5.2f / %5.2f ms", way.name, took[i].median().Seconds()*1000, took[0].median().Seconds()*1000), took[i].median(), took[0].median(), 0.5)
		}
	}
}

// BenchmarkPermission times a permission hook from its start until the request is
// in the page that an open Inbox has fetched: with one busy agent, and then with
// 200 on the same machine. Each is a stand-in that fires a hook a second.
func BenchmarkPermission(b *testing.B) {
	f := startAgentFleet(b)
	prepare, pages := f.hooks(), f.openDashboard("/inbox")
	trial := func() time.Duration {
		time.Sleep(150*time.Millisecond + rand.N(100*time.Millisecond)) // so as to fall anywhere in the agents' beat
		marker := "request-" + api.NewID()
		cmd := prepare(toolHook("PermissionRequest", marker, ""), f.Binary, "hook")
		began := time.Now()
		require.NoError(b, cmd.Start())
		await := func(shown bool) {
			for deadline := time.After(regenttest.Patience); ; {
				select {
				case page := <-pages:
					if strings.Contains(page, marker) == shown {
						return
					}
				case <-deadline:
					b.Fatal("the dashboard did not follow the request")
				}
			}
		}
		await(true)
		took := time.Since(began)
		require.NoError(b, prepare(`{"hook_event_name": "Stop"}`, f.Binary, "hook").Run())
		require.NoError(b, cmd.Wait())
		await(false)
		return took
	}
	var medians []time.Duration
	started := 0
	for _, busy := range []int{1, busyAgents} {
		for ; started < busy; started++ {
			f.launch("/work")
		}
		f.await(busy, `doing LIKE '%Read: %'`)
		medians = append(medians, measure(fmt.Sprintf("permission request to open dashboard, %d busy", busy), permissionTrials, trial).median())
	}
	atMost(b, "permission request to open dashboard, 200 busy / 1", medians[1], medians[0], 2)
}

// openDashboard does as a browser's tab does: it fetches the page again at each
// event of the leader's. It gives the newest copy.
func (f agentFleet) openDashboard(page string) <-chan string {
	trust, err := client.Trust(f.CAFile())
	require.NoError(f.b, err)
	browser, leader, login := &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}, f.Leader(), f.SignUp("someone", api.Owner).Token
	ctx, closeTab := context.WithCancel(context.Background())
	fetch := func(path string, read func(io.Reader)) {
		r, _ := http.NewRequestWithContext(ctx, http.MethodGet, leader.URL()+path, nil)
		r.Header.Set("Cookie", "__Host-"+string(api.LoginCookie)+"="+login)
		if reply, err := browser.Do(r); err == nil { // else the wait for a page fails
			defer reply.Body.Close()
			read(reply.Body)
		}
	}
	pages := make(chan string, 1)
	refresh := func(body io.Reader) {
		whole, _ := io.ReadAll(body)
		select {
		case <-pages:
		default:
		}
		pages <- string(whole)
	}
	var tab sync.WaitGroup
	tab.Go(func() {
		for ctx.Err() == nil {
			fetch("/events?section="+page, func(events io.Reader) {
				for lines := bufio.NewScanner(events); lines.Scan(); {
					if strings.HasPrefix(lines.Text(), "data:") {
						fetch(page, refresh)
					}
				}
			})
		}
	})
	f.b.Cleanup(func() {
		closeTab()
		tab.Wait()
	})
	return pages
}
