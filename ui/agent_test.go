package ui_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/demo/standin"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/ui/uitest"
)

// workWithAnAgent takes the stand-in from its launch to its archiving.
func (j *journey) workWithAnAgent() {
	bin, repository := j.t.TempDir(), j.t.TempDir()
	require.NoError(j.t, standin.Install(bin, j.c.Binary))
	made := regenttest.Run(j.t, exec.Command("sh", "-ec", `cd "$0"; git init -q; echo old >a; git add a; git -c user.name=t -c user.email=t@example.test commit -qm first`, repository))
	require.Zero(j.t, made.Code, made.Stderr)
	j.c.MustRegent("project", "create", "shop")
	j.visit("/projects")
	j.Press("Repository of shop")
	j.Type("Machine", "m1")
	j.Type("Folder", repository)
	j.Press("Save")
	j.Want("m1:" + repository)

	j.Press("New session in shop")
	j.Choose("Run", "claude")
	j.Type("Prompt", hostile)
	j.Press("More settings")
	j.Type("Variables", "GORACE=atexit_sleep_ms=0\nPATH="+bin+":/usr/bin:/bin") // on which it comes first
	j.Press("Start")
	j.Want("STAND-IN AGENT: nothing is run")
	j.Want("needs you")
	at := uitest.Eval[string](j.Browser, "location.pathname")
	id := strings.TrimPrefix(at, "/sessions/")
	assert.Contains(j.t, j.Text(".item pre"), hostile[1:])
	j.Inspect("agent")
	j.Press("Allow " + id)
	j.c.MustRegent("session", "wait", id, "--text", "Allowed: ")

	j.Press("Messages")
	j.Type("Message", "now <b>this</b>\nand that")
	j.Press("Send")
	j.Await("the message is confirmed", `[...document.querySelectorAll("td .state")].some(s => s.innerText == "confirmed")`)
	assert.Empty(j.t, j.Value("Message"))
	j.Inspect("agent-messages")
	j.visit("/sessions?agent_state=needs_you")
	j.Want("asks for Bash: echo now <b>this</b> and that")
	j.visit("/inbox")
	j.Press("Deny " + id)
	j.c.MustRegent("session", "wait", id, "--text", "Denied: now")

	require.NoError(j.t, os.WriteFile(filepath.Join(repository, ".regent/worktrees", id, "a"), []byte(hostile+"\n"), 0o600))
	j.visit(at + "/changes")
	assert.Equal(j.t, []string{"-old\n", "+" + hostile + "\n"}, []string{j.Text(".patch .removed"), j.Text(".patch .added")})
	j.Inspect("agent-changes")
	j.c.MustRegent("session", "stop", id)
	j.c.AwaitSession(id, "exited")
	j.visit(at)
	j.Press("Resume")
	j.Await("it is back", `document.querySelector(".title .state").innerText == "idle"`)
	j.c.MustRegent("session", "stop", id)
	j.confirm("Archive", "claude", "Archive")
	j.Want("it has uncommitted changes")

	j.visit("/new/schedule")
	j.Choose("Run", "codex")
	for _, field := range [][2]string{{"Name", "triage"}, {"When", "@yearly"}, {"Prompt", "Tidy up."}, {"Project", "shop"}} {
		j.Type(field[0], field[1])
	}
	j.Press("Create")
	j.Want("codex: Tidy up.")
	j.Press("Edit")
	j.Press("More settings")
	j.Choose("Own worktree", "no")
	j.Type("A request waits for", "2m")
	j.Press("Save")
	saved := regenttest.Get[scheduler.Schedule](j.c.Cluster, "/api/v1/schedules/triage").Session
	assert.Equal(j.t, []any{"codex", "Tidy up.", new(false), "", 120}, []any{string(saved.Agent), saved.Prompt, saved.Worktree, string(saved.Restart), saved.AnswerWithinSeconds})
	j.c.MustRegent("schedule", "pause", "triage")
}
