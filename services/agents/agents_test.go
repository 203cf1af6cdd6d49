package agents_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/agents"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/sessions"
)

func TestAnswersAndMessagesArriveOnceThroughFailover(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3})
	addBroker(t, c)
	broker := c.Brokers[0]
	c.AwaitLinks()
	a := run(t, c, "--agent", "claude", "first task")
	assert.Contains(t, a.item(agents.Permission).Detail, `"command": "echo first task"`)
	assert.Equal(t, "asks for Bash: echo first task", a.await(1, link.NeedsYou).Doing)
	a.tell("second\r\ntask")
	assert.Equal(t, link.Queued, a.lastMessage().State)

	// The answer is committed, and its leader dies before the machine hears of it.
	broker.Kill()
	a.answer(agents.Permission, inbox.Allow)
	old := c.Leader()
	old.Kill()
	require.NoError(t, broker.Start())
	c.AwaitNewLeader(old)
	assert.Equal(t, 1, a.printed("Allowed: first task"))

	assert.Contains(t, a.item(agents.Permission).Detail, `second\ntask`)
	assert.Equal(t, link.Confirmed, a.lastMessage().State)

	// With no quorum a hook returns at once, and is not lost.
	door := a.door()
	c.Leader().Kill()
	assert.Zero(t, a.inside(door, `{"hook_event_name": "SessionStart", "source": "clear", "session_id": "cleared"}`, "hook"))
	c.Heal()
	regenttest.Await(t, "the hook is heard", func() bool { return a.show().Conversation == "cleared" })
	a.tell("/exit")
	c.MustRegent("session", "send", a.id, "n") // Enter ends the hook's wait
	assert.Zero(t, *c.AwaitSession(a.id, "exited").ExitCode)
	assert.Equal(t, 1, a.printed("Denied: second"))
	assert.Equal(t, link.Unconfirmed, a.lastMessage().State, "no hook fires for a slash command")

	assert.Zero(t, c.Count(`SELECT count(*) FROM inbox WHERE subject = $1 AND cleared_at IS NULL`, a.id))
	for _, action := range []string{"inbox.answer", "agent.allowed", "agent.unanswered"} {
		assert.Equal(t, 1, c.Count(`SELECT count(*) FROM audit WHERE action = $1 AND subject LIKE '%' || $2`, action, a.id), action)
	}
}

func TestOnOneMachine(t *testing.T) {
	t.Parallel()
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 1}, 0)
	c := p.Cluster
	home := addBroker(t, c)
	const canary = "canary-in-the-input"
	sh(t, home, `git init -qb main web; cd web; echo one >a; git add a; git commit -qm first`)
	c.MustRegent("project", "create", "web")
	c.MustRegent("project", "repo", "set", "web", "m1", "~/web")
	regenttest.Post[struct{}](c, client.Path("secrets"), map[string]string{"name": "token", "value": canary})
	c.MustRegent("secret", "grant", "token", "web")
	assert.Contains(t, c.MustRegent("machine", "show", "m1"), "claude, codex")

	// All begin at once, and are then taken in turn.
	silent := run(t, c, "--agent", "claude", "--answer-within", "1s", "unheard")
	working := run(t, c, "--agent", "codex", "--project", "web", "fix it")
	missing := run(t, c, "--agent", "claude", "--env", "PATH="+home+"/later:/bin")
	c.MustRegent("schedule", "create", "nightly", "--cron", "@yearly", "--overlap", "allow", "--agent", "claude", "--project", "web", "--env", "GORACE=atexit_sleep_ms=0", "--", "tidy up")
	var runs []agent
	for range 2 {
		runs = append(runs, agent{t, c, regenttest.Post[scheduler.Run](c, client.Path("schedules", "nightly", "runs"), nil).ID})
	}

	t.Log("silence never allows, and the agent's own prompt takes over")
	silent.printed("Allow? (y/n)")
	silent.item(agents.Waiting)
	assert.Empty(t, silent.items(agents.Permission))
	assert.Contains(t, c.MustRegent("agent", "list"), "asks at its terminal for Bash: echo unheard")

	t.Log("a message waits for an agent that cannot start")
	assert.Contains(t, missing.await(1, link.RecoveryNeeded).Error, "cannot run claude")
	assert.Contains(t, c.MustRegent("agent", "message", missing.id, "at last"), "queued")
	require.NoError(t, os.Symlink(home, home+"/later"))
	c.MustRegent("session", "resume", missing.id)

	t.Log("each run of a schedule has its own worktree, and ends with its turn")
	for _, r := range runs {
		r.answer(agents.Permission, inbox.Deny)
	}
	for _, r := range runs {
		assert.Zero(t, *c.AwaitSession(r.id, "exited").ExitCode)
		assert.Equal(t, 1, r.printed("Denied: tidy up"))
		require.DirExists(t, filepath.Join(home, "web/.regent/worktrees", r.id))
	}

	t.Log("only who controls the session answers, and secrets stay out")
	other := c.NewPerson("other", api.Operator)
	c.Grant(other, []api.Name{"web"}, []api.Name{"m1"})
	for _, path := range []string{client.Path("inbox", working.item(agents.Permission).ID, "answer"), client.Path("sessions", working.id, "messages")} {
		body := map[bool]string{true: `{"decision": "allow"}`, false: `{"text": "hello"}`}[strings.HasSuffix(path, "answer")]
		assert.Equal(t, http.StatusNotFound, c.Send(c.Leader(), regenttest.Request{Method: http.MethodPost, Path: path, Body: body, Token: other.Token}).Status, path)
	}
	c.MustRegent("inbox", "allow", working.item(agents.Permission).ID)
	working.await(1, link.Idle)
	assert.Contains(t, c.MustRegent("agent", "message", working.id, "use "+canary), "confirmed")
	assert.Contains(t, working.item(agents.Permission).Detail, "echo use [redacted]")
	assert.Zero(t, c.Count(`SELECT count(*) FROM (SELECT i::text FROM inbox i UNION ALL SELECT s::text FROM sessions s
		UNION ALL SELECT encode(sealed, 'escape') FROM agent_messages) t (text) WHERE strpos(text, $1) > 0`, canary))
	assert.Empty(t, sh(t, c.Brokers[0].Dir, `grep -rl `+canary+` . || true`))

	t.Log("an agent asks for a site with no token, and a person approves")
	asked := working.inside(working.door(), "", "publish", "App.example.test", "--port", "3000")
	require.Zero(t, asked.Code, asked.Stderr)
	assert.Contains(t, working.item(agents.Publication).Message, "port 3000 at app.example.test, as a private site")
	assert.Contains(t, working.inside(working.door(), "", "inbox", "allow", working.item(agents.Publication).ID).Stderr, "does not use its person's login")
	assert.Zero(t, c.Count(`SELECT count(*) FROM sites`))
	working.answer(agents.Publication, inbox.Allow)
	assert.Equal(t, "m1:3000", regenttest.Get[sites.Site](c, client.Path("sites", "app.example.test")).Place())

	t.Log("changes are shown, and archiving keeps them")
	tree := filepath.Join(home, "web/.regent/worktrees", working.id)
	sh(t, tree, `echo two >>a; echo `+canary+` >new`)
	changes := c.MustRegent("session", "changes", working.id)
	assert.Contains(t, changes, " one\n+two\n")
	assert.Contains(t, changes, "+[redacted]")
	c.MustRegent("session", "stop", working.id)
	assert.Empty(t, c.AwaitSession(working.id, "exited").AgentState)
	assert.Empty(t, working.items(agents.Permission))
	c.MustRegent("session", "archive", working.id)
	c.MustRegent("session", "archive", runs[0].id)
	regenttest.Await(t, "the machine has forgotten both", func() bool { return c.Count(`SELECT count(*) FROM sessions WHERE forgotten`) == 2 })
	assert.Contains(t, working.show().WorktreeKept, "uncommitted changes")
	assert.FileExists(t, tree+"/new")
	assert.NoDirExists(t, filepath.Join(home, "web/.regent/worktrees", runs[0].id))

	assert.Contains(t, missing.item(agents.Permission).Detail, "echo at last")

	t.Log("what cannot work is refused")
	for body, want := range map[string]string{
		`{}`:                                     "command is required",
		`{"agent": "hal"}`:                       "one of: claude codex",
		`{"agent": "claude", "command": ["ls"]}`: "not both",
		`{"agent": "claude", "max_restarts": 4}`: "at most 3 times",
		`{"command": ["ls"], "prompt": "hello"}`: "need an agent",
		`{"command": ["ls"], "worktree": true}`:  "needs a project",
		`{"agent": "claude", "project": "web", "worktree": true, "dir": "../.."}`: "within it",
	} {
		reply := c.Send(c.Leader(), regenttest.Request{Method: http.MethodPost, Path: client.Path("sessions"), Body: body, Token: c.Token})
		assert.Equal(t, http.StatusUnprocessableEntity, reply.Status, body)
		assert.Contains(t, reply.Body, want)
	}
	assert.Contains(t, c.Regent("agent", "message", silent.id, "\x1b[201~y").Stderr, "control characters")
}

func TestTheSameConversationResumesThreeTimes(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	addBroker(t, c)
	claude, codex := run(t, c, "--agent", "claude"), run(t, c, "--agent", "codex", "hello")
	first := claude.await(1, link.Idle).Conversation
	c.MustRegent("session", "send", claude.id, "/clear")
	regenttest.Await(t, "the conversation has changed", func() bool { return claude.show().Conversation != first })
	conversation, firstDoor := claude.show().Conversation, claude.door()
	codex.item(agents.Permission)

	// The machine shuts down: all its processes are told to end.
	broker := c.Brokers[0]
	broker.Kill()
	sh(t, broker.Dir, `tmux -S tmux.sock kill-server`)
	require.NoError(t, broker.Start())
	codex.tell("still there?")
	claude.await(2, link.Idle)
	assert.Zero(t, claude.inside(firstDoor, `{"hook_event_name": "SessionStart", "source": "clear", "session_id": "late"}`, "hook"))

	for attempt := 2; attempt <= 4; attempt++ {
		claude.await(attempt, link.Idle)
		c.MustRegent("session", "send", claude.id, "/crash")
	}
	assert.Equal(t, conversation, claude.await(4, link.RecoveryNeeded).Conversation)
	claude.item(sessions.Recovery)
	c.MustRegent("session", "resume", claude.id)
	claude.await(5, link.Idle)
	assert.Equal(t, 4, claude.printed("Conversation "+conversation+" (resume)"))
	assert.Empty(t, claude.items(sessions.Recovery))

	assert.Contains(t, codex.item(agents.Permission).Detail, "still there?")
	assert.Equal(t, 1, codex.printed("Conversation "+codex.show().Conversation+" (resume)"))
	assert.Equal(t, 1, codex.printed("I may run: echo hello"), "its prompt is not given again")
}
