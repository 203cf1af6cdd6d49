package agents_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/uuid"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/demo/standin"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/agents"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/sessions"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "codex" {
		regenttest.Main(m)
	} else if err := codex(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// codex is the stand-in with Codex's command line. It skips a hook that is not trusted.
func codex() error {
	flags := pflag.NewFlagSet("codex", pflag.ContinueOnError)
	overrides := flags.StringArrayP("config", "c", nil, "")
	if err := flags.Parse(os.Args[1:]); err != nil {
		return err
	}
	l := standin.Launch{Hooks: standin.Hooks{}, Conversation: uuid.NewString(), Prompt: flags.Arg(0), Shy: true}
	if l.Resumed = flags.Arg(0) == "resume"; l.Resumed {
		l.Conversation, l.Prompt = flags.Arg(1), flags.Arg(2)
	}
	var config struct{ Hooks map[string]any }
	if err := toml.Unmarshal([]byte(strings.Join(*overrides, "\n")), &config); err != nil {
		return err
	}
	trust := config.Hooks["state"].(map[string]any)
	delete(config.Hooks, "state")
	plain, _ := json.Marshal(config.Hooks)
	if err := json.Unmarshal(plain, &l.Hooks); err != nil {
		return err
	}
	for event, groups := range l.Hooks {
		hook, label := groups[0].Hooks[0], strings.ToLower(regexp.MustCompile(`(.)([A-Z])`).ReplaceAllString(event, "${1}_$2"))
		identity, _ := json.Marshal(map[string]any{"event_name": label, "hooks": []any{
			map[string]any{"type": hook.Type, "command": hook.Command, "timeout": hook.Timeout, "async": false}}})
		if state, _ := trust["/<session-flags>/config.toml:"+label+":0:0"].(map[string]any); state["trusted_hash"] != fmt.Sprintf("sha256:%x", sha256.Sum256(identity)) {
			delete(l.Hooks, event)
		}
	}
	return l.Run()
}

// addBroker starts m1 with the stand-ins first on its PATH, and a home of its own.
func addBroker(t *testing.T, c *regenttest.Cluster) (home string) {
	self, err := os.Executable()
	require.NoError(t, err)
	home, b := filepath.Join(c.Dir, "it's home"), c.NewBroker("m1")
	require.NoError(t, standin.Install(home, c.Binary))
	require.NoError(t, os.Symlink(self, filepath.Join(home, "codex")))
	b.Env = []string{"PATH=" + home + ":" + os.Getenv("PATH"), "HOME=" + home}
	require.NoError(t, c.StartBroker(t.Context(), b))
	return home
}

// agent is one session, as a story sees it.
type agent struct {
	t  *testing.T
	c  *regenttest.Cluster
	id string
}

func run(t *testing.T, c *regenttest.Cluster, args ...string) agent {
	return agent{t, c, c.MustRegent(append([]string{"run", "--detach", "--env", "GORACE=atexit_sleep_ms=0"}, args...)...)}
}

func (a agent) show() sessions.Session {
	return regenttest.Get[sessions.Session](a.c, client.Path("sessions", a.id))
}

func (a agent) await(attempt int, state link.AgentState) (s sessions.Session) {
	a.t.Helper()
	defer func() {
		if s.AgentState != state || s.Attempt != attempt {
			a.t.Logf("the session is %+v", s)
		}
	}()
	regenttest.Await(a.t, fmt.Sprint("attempt ", attempt, " is ", state), func() bool {
		s = a.show()
		return s.AgentState == state && s.Attempt == attempt
	})
	return s
}

func (a agent) items(kind inbox.Kind) []inbox.Item {
	list := regenttest.Get[api.List[inbox.Item]](a.c, client.Path("inbox")+"?kind="+string(kind))
	return slices.DeleteFunc(list.Items, func(item inbox.Item) bool { return item.Subject != a.id })
}

func (a agent) item(kind inbox.Kind) inbox.Item {
	a.t.Helper()
	var items []inbox.Item
	regenttest.Await(a.t, "the inbox has a "+string(kind), func() bool { items = a.items(kind); return len(items) > 0 })
	require.Len(a.t, items, 1)
	return items[0]
}

func (a agent) answer(kind inbox.Kind, decision inbox.Decision) {
	a.t.Helper()
	regenttest.Post[inbox.Item](a.c, client.Path("inbox", a.item(kind).ID, "answer"), inbox.Answer{Decision: decision})
}

func (a agent) tell(text string) {
	regenttest.Post[agents.Message](a.c, client.Path("sessions", a.id, "messages"), agents.NewMessage{Text: text})
}

func (a agent) lastMessage() agents.Message {
	return regenttest.Get[api.List[agents.Message]](a.c, client.Path("sessions", a.id, "messages")).Items[0]
}

// printed waits for a text, and returns how often it was printed.
func (a agent) printed(text string) int {
	a.t.Helper()
	a.c.MustRegent("session", "wait", a.id, "--text", text)
	return strings.Count(a.c.MustRegent("session", "logs", a.id), text)
}

// door is the folder through which the running attempt's hooks reach it.
func (a agent) door() string {
	found, _ := filepath.Glob(filepath.Join(a.c.Brokers[0].Dir, "sessions", a.id, "regent-agent-*"))
	require.Len(a.t, found, 1)
	return found[0]
}

// inside runs regent with no more than an agent has.
func (a agent) inside(door, input string, args ...string) regenttest.Result {
	cmd := exec.Command(a.c.Binary, args...)
	cmd.Env, cmd.Stdin = []string{"REGENT_AGENT=" + door, "GORACE=atexit_sleep_ms=0"}, strings.NewReader(input)
	return regenttest.Run(a.t, cmd)
}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=t -c user.email=t@example.test "$@"; }; `+script)
	cmd.Dir = dir
	result := regenttest.Run(t, cmd)
	require.Zero(t, result.Code, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}
