package ui_test

import (
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/dnssim"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/ui/uitest"
)

// fill opens a form, types each value into the field whose label precedes it, and presses verb.
func (j *journey) fill(path, verb string, fields ...string) {
	j.t.Helper()
	j.visit(path)
	for i := 0; i < len(fields); i += 2 {
		j.Type(fields[i], fields[i+1])
	}
	j.Press(verb)
}

// confirm presses a button, and then agrees to the question that it leads to.
func (j *journey) confirm(button, question, verb string) {
	j.t.Helper()
	j.Press(button)
	assert.Contains(j.t, j.Text("h1"), question)
	j.Press(verb)
}

func (j *journey) keepSecrets() {
	j.fill("/new/project", "Create", "Name", hostile)
	j.Want("Name must be")
	assert.Equal(j.t, hostile, j.Value("Name"))
	j.Type("Name", "web")
	j.Press("Create")
	j.fill("/new/secret", "Create", "Name", "api-key", "Value", "a value to keep\n", "Project", "web")
	j.fill("/new/secrets", "Import", "The file’s text", "# a comment\nMODE=production\n", "Project", "web")
	j.Want("web.MODE")
	assert.NotContains(j.t, j.Text("main"), "a value to keep")

	j.visit("/new/session?project=web")
	j.Type("Command", `echo "${#API_KEY} ${#MODE} $GREETING"; exit 3`)
	j.Press("More settings")
	j.Type("Variables", "GREETING='"+hostile+"'")
	j.Type("Time limit", "soon")
	j.Press("Start")
	j.Want("Time limit must be a length of time")
	j.Inspect("new-session")
	j.Type("Time limit", "1h 30m")
	j.Press("Start")
	j.Await("it has ended", `document.querySelector(".title .state").innerText == "exit 3"`)
	j.Want("15 10 " + hostile)
	j.Inspect("session-output")

	j.visit("/sessions")
	j.Choose("State", "exited")
	j.Press("Filter")
	assert.Contains(j.t, uitest.Eval[string](j.Browser, "location.search"), "state=exited")
	assert.NotContains(j.t, j.Text("table"), "PS1")
}

func (j *journey) schedule() {
	j.visit("/new/schedule")
	j.Type("Name", "nightly")
	j.Type("When", "30 2 1 1 *")
	j.Want("At 02:30, on the 1st of the month, in January")
	j.Type("Command", "true '"+hostile+"'")
	j.Inspect("new-schedule")
	j.Press("Create")
	j.Press("Run now")
	j.Want("exit 0")
	j.Press("Pause")
	j.Press("Resume")
	j.Press("Run now")
	j.Await("both runs show", `document.querySelectorAll(".strip .good").length == 2`)
	j.Inspect("schedule")

	j.c.MustRegent("schedule", "create", "exact", "--cron", "@yearly", "--env", "A=b", "--", "test", "a b")
	j.fill("/schedules/exact/edit", "Save", "When", "0 3 1 1 *")
	edited := regenttest.Get[scheduler.Schedule](j.c.Cluster, "/api/v1/schedules/exact")
	assert.Equal(j.t, []any{"0 3 1 1 *", []string{"test", "a b"}, []string{"A"}}, []any{edited.Cron, edited.Session.Command, edited.EnvNames})

	for _, result := range []string{"created", "exists"} {
		j.fill("/new/crontab", "Import", "Crontab", "0 4 1 1 * echo one\n0 5 1 1 * echo two\n")
		assert.Equal(j.t, 2, strings.Count(j.Text("table"), result))
	}
	j.visit("/schedules")
	j.Await("the list has the strip too", `document.querySelectorAll(".strip .good").length == 2`)
}

func (j *journey) adoptAndRelease() {
	j.c.World.Add(dnssim.Entry{Name: "old.example.test", Type: record.A, TTL: 60, Value: "192.0.2.7"})
	j.fill("/dns/lookup", "Look up", "Name", "old.example.test")
	j.Inspect("dns-lookup")
	j.confirm("Adopt old.example.test A", "Adopt old.example.test A?", "Adopt")
	j.Want("192.0.2.7")
	j.confirm("Release old.example.test A", "old.example.test", "Release")
	assert.NotContains(j.t, j.c.MustRegent("dns", "list"), "old.example.test")

	j.visit("/new/record")
	j.Type("Name", "note.example.test")
	j.Choose("Type", "TXT")
	j.Type("Values", strings.ReplaceAll(hostile, `"`, ""))
	j.Press("Set")
	j.Want("<b>x</b>")

	j.visit("/new/zone")
	j.Type("Zone", regenttest.Zone)
	j.Type("API token", j.c.World.Zone.Settings["api_token"])
	j.Press("Replace the credentials, if Regent has this zone")
	j.Inspect("new-zone")
	j.Press("Add")
	j.Press("Check example.test")
	assert.Empty(j.t, j.Text("#toast"))
}

func (j *journey) lookAfterPeople() {
	j.visit("/new/person")
	j.Type("Name", "second")
	j.Choose("Role", "operator")
	j.Type("An operator’s projects", "web")
	j.Press("Make the link")
	assert.Contains(j.t, j.Text("#copyable"), j.dashboard+"/invitation?")
	j.Inspect("invitation-link")
	j.fill("/people/second/edit", "Save", "An operator’s machines", "m1")
	assert.Regexp(j.t, `operator\s+invited\s+web\s+m1`, j.c.MustRegent("person", "show", "second"))
	j.fill("/new/token", "Create", "Name", "monitoring")
	assert.Equal(j.t, http.StatusOK, j.c.Send(j.c.Leader(), regenttest.Request{Path: "/api/v1/me", Token: j.Text("#copyable")}).Status)
}

func (j *journey) answerTheInbox() {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	j.t.Cleanup(receiver.Close)
	j.fill("/new/webhook", "Create", "Name", "chat", "URL", receiver.URL)
	j.Press("Done")
	j.Press("Send a test")
	j.Want("delivered")

	j.visit("/inbox")
	j.Want("Nothing needs you")
	j.c.MustRegent("schedule", "create", "broken", "--cron", "@yearly", "--", "false")
	j.c.MustRegent("schedule", "run", "broken")
	j.Press("Snooze broken") // which has come with no reload
	j.Press("Snooze")
	j.Want("Nothing needs you")
	j.Press("Snoozed")
	j.Press("Wake broken")

	operator := j.c.NewPerson("third", "operator")
	j.c.Grant(operator, nil, []api.Name{"m1"})
	j.visit("/inbox")
	// Allow comes under a pointer that is about to click, however slow this host is.
	uitest.Eval[bool](j.Browser, `Date.now = (now => () => now)(Date.now())
		new MutationObserver(() => document.querySelector("td .primary").dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1})))
		.observe(document.querySelector("tbody"), {childList: true}), true`)
	asked := j.c.Send(j.c.Leader(), regenttest.Request{Method: http.MethodPost, Path: "/api/v1/sites", Token: operator.Token, Body: `{"hostname": "asked.example.test", "machine": "m1", "port": 1}`})
	assert.Equal(j.t, http.StatusCreated, asked.Status, asked.Body)
	j.Want("The list has just moved")
	j.visit("/inbox")
	j.Want("asked.example.test")
	j.Inspect("inbox")
	j.visit("/")
	j.Inspect("overview")
	j.Press("Deny asked.example.test")
	j.Press("Acknowledge broken")
	j.Want("Nothing needs you")
	j.c.AwaitSite("asked.example.test", "denied")
}

// inspectTheRest looks at every page and form that no story has stopped at.
func (j *journey) inspectTheRest() {
	j.c.Launch("sleep", "1000")
	j.fill("/machines/m1/edit", "Save", "Labels", "OS=linux, old=yes")
	j.fill("/machines/m1/edit", "Save", "Labels", "os=linux, gpu=no", "Planned downtime", "sat,sun\n\n")
	j.Press("Drain")
	j.Want("drained")
	m := regenttest.Get[machines.Machine](j.c.Cluster, "/api/v1/machines/m1")
	assert.Equal(j.t, []any{"gpu=no,os=linux", []string{"sat,sun"}, true}, []any{m.Labels.String(), m.Downtime.Windows, m.Drained})

	for path := range strings.FieldsSeq(`machines machines/m1 machines/m1/edit machines/m1/revoke projects sessions schedules
		sites sites/app.example.test new/site certificates dns dns/zones/example.test/plan backups backups/target new/kit
		secrets secrets/api-key people people/tokens new/person webhooks webhooks/chat audit`) {
		j.visit("/" + path)
		assert.False(j.t, uitest.Eval[bool](j.Browser, `"failed" in app.dataset`), "%s: %s", path, j.Text("main"))
		j.Inspect(strings.ReplaceAll(path, "/", "-"))
	}
	j.visit("/machines/%3Cb%3E")
	j.Want("Not found")
	j.Inspect("not-found")
}

// windDown takes away what the day has made, each after a question that names it.
func (j *journey) windDown() {
	j.visit("/machines/m1")
	j.Press("Undrain")
	j.visit("/sites/app.example.test")
	j.confirm("Unpublish", "app.example.test", "Unpublish")
	j.visit("/schedules/nightly")
	j.confirm("Delete", "nightly", "Delete")
	j.visit("/secrets/api-key")
	j.confirm("Revoke from web", "api-key from web", "Revoke")
	j.confirm("Delete", "api-key", "Delete")
	j.visit("/people")
	j.confirm("Remove second", "second", "Remove")
	j.Press("Sessions")
	j.Press("sleep 1000")
	j.confirm("Stop", "“sleep 1000” on m1", "Stop")
	j.confirm("Archive", "on m1", "Archive")
	j.Want("It is archived")
	assert.Equal(j.t, 6, j.c.Count(`SELECT count(*) FROM audit WHERE actor = 'first' AND refusal = ''
		AND action IN ('site.unpublish', 'schedule.delete', 'secret.revoke', 'secret.delete', 'person.remove', 'session.archive')`))
}
