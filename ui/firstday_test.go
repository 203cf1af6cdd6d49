package ui_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/backup"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/ui/uitest"
)

// hostile is text that must stay text, and too long to break at a space.
var hostile = `"><b>x</b><img src=x onerror=alert(1)>` + strings.Repeat("w", 70)

// firstDay follows the overview's steps to a machine, a session, a site and a backup.
func (j *journey) firstDay() {
	j.visit("/")
	j.Press("Add a machine")
	j.Type("Name", " M1")
	j.Press("Make the command")
	command := strings.Fields(j.Text("#copyable"))
	require.Equal(j.t, []string{"regent", "broker", "--data-dir", "~/.regent", "--enroll"}, command[:5])
	j.Press("Done")
	require.NoError(j.t, j.c.NewBroker("m1").Start("REGENT_ENROLL="+command[5]))
	j.Want("online") // with no reload

	j.visit("/")
	j.Press("Start a session")
	j.Type("Command", "PS1='$ ' exec sh # "+hostile)
	j.Press("Start")
	j.Want("Connected")
	j.session = uitest.Eval[string](j.Browser, "location.pathname")
	j.run(`printf '\033[38;2;1;200;3m%s\033[m\n' $((6 * 7))`)
	j.Await("42 is drawn in its colour", `[...document.querySelectorAll(".xterm-rows span")].some(s => s.innerText == "42" && getComputedStyle(s).color == "rgb(1, 200, 3)")`)
	j.weigh("terminal", 140_000)

	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	j.t.Cleanup(origin.Close)
	_, port, _ := net.SplitHostPort(origin.Listener.Addr().String())
	j.visit("/")
	j.Press("Publish a site")
	j.Type("Hostname", "App.example.test")
	j.Type("Machine", "m1")
	j.Type("Port", port)
	j.Press("Publish")
	j.Await("the site is live", `document.querySelector(".title .state").innerText == "live"`)

	j.visit("/")
	j.Press("Set up backups")
	j.Press("Make the kit")
	j.Press("Download the kit")
	var files []string
	regenttest.Await(j.t, "the kit is saved", func() bool {
		files, _ = filepath.Glob(filepath.Join(j.Downloads, "regent-kit-*.json"))
		return len(files) == 1
	})
	j.Press("I have stored the file safely")
	j.Press("Use this kit")
	j.Press("Take a backup")
	target := filepath.Join(j.t.TempDir(), "<b>backups")
	j.Type("Target", target)
	j.Press("Back up")
	j.Await("the backup is good", `document.querySelector(".panel:last-of-type .state").innerText == "good"`)
	kit, err := archive.LoadKit(files[0])
	require.NoError(j.t, err)
	assert.Equal(j.t, archive.Format, kit.Format)
	identity, err := age.ParseX25519Identity(kit.Identity)
	require.NoError(j.t, err)
	known := regenttest.Get[backup.Kit](j.c.Cluster, "/api/v1/backup-kit")
	assert.Equal(j.t, known.Recipient, identity.Recipient().String(), "the kit opens what the cluster seals")
	assert.EqualValues(j.t, known.Signer, kit.Signer)

	j.visit("/")
	j.Want("Nothing needs you")
	assert.NotContains(j.t, j.Text("main"), "Get started")
	j.weigh("overview", 35_000)
}

// run types a line into the terminal.
func (j *journey) run(line string) {
	uitest.Eval[bool](j.Browser, `document.querySelector(".xterm textarea").focus(), true`)
	j.Insert(line)
	j.Keys(kb.Enter)
}

// weigh checks the gzipped size of all script and style that the page has fetched.
func (j *journey) weigh(name string, limit int) {
	j.t.Helper()
	total := uitest.Eval[int](j.Browser, `performance.getEntriesByType("resource").filter(r => /\.(m?js|css)$/.test(r.name)).reduce((sum, r) => sum + r.encodedBodySize, 0)`)
	j.t.Logf("%s: %d bytes of script and style", name, total)
	assert.Positive(j.t, total)
	assert.LessOrEqual(j.t, total, limit, name)
}

func (j *journey) useTheKeyBar() {
	j.visit(j.session)
	j.Want("Connected")
	j.run("echo asleep$((1 + 1)); sleep 1000")
	j.Want("asleep2")
	j.Press("Ctrl")
	j.run("c")
	j.run("echo awake$((1 + 1)); cat -v")
	j.Want("awake2")
	j.Press("Esc")
	j.Press("Up")
	j.Want("^[^[[A")
	j.Press("^C, interrupt")

	j.Press("Text")
	j.Type("Type a line", "echo read$((2 + 2)) '<b>'")
	j.Press("^C, interrupt") // which leaves the line in its field
	j.Press("Send")
	j.Want("read4 <b>")
	assert.Empty(j.t, j.Value("Type a line"))
	j.Inspect("session-text")
	j.Press("Output")
	j.Want("read4 <b>")
}

func (j *journey) useTheKeyboard() {
	j.visit("/audit")
	j.Keys("k", chromedp.ModifierCtrl)
	j.Want("Publish a site")
	j.Insert("M1")
	j.Await("the machine comes first", `document.querySelector("#matches a").pathname == "/machines/m1"`)
	j.Inspect("palette")
	j.Keys(kb.ArrowDown + kb.Enter)
	j.Want("Recent sessions")

	j.visit(j.session)
	j.Want("Connected")
	j.run("cat -v")
	j.Keys("k", chromedp.ModifierCtrl)
	j.Want("^K")
	j.Keys("c", chromedp.ModifierCtrl)
	j.Keys("]", chromedp.ModifierCtrl)
	j.Keys(kb.Tab + kb.Enter)
	j.Want("Type a line")
}
