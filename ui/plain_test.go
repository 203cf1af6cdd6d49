package ui_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/ui"
)

// plain is a visitor with no script. Its pages come from this test's own binary,
// which is built as `go install` builds, without xterm.js.
type plain struct {
	*journey
	server *httptest.Server
	token  string
}

func (j *journey) withoutScript() {
	p := plain{j, httptest.NewServer((&ui.Dashboard{Routes: j.door, Log: slog.Default()}).Handler()), j.c.Token}
	defer p.server.Close()
	page := p.ask(http.MethodGet, j.session, "", "").Body
	assert.Contains(j.t, page, "read4 &lt;b&gt;")
	assert.NotContains(j.t, page, "terminal.js")

	tag := p.ask(http.MethodGet, "/projects", "", "").Header.Get("ETag")
	assert.Equal(j.t, http.StatusNotModified, p.ask(http.MethodGet, "/projects", "", tag).Status)
	for range 2 {
		assert.Equal(j.t, http.StatusSeeOther, p.ask(http.MethodPost, "/new/project", "key=once&name=web", "").Status, "a repeat is no conflict")
	}
	assert.Equal(j.t, http.StatusOK, p.ask(http.MethodGet, "/projects", "", tag).Status)
	assert.Contains(j.t, p.ask(http.MethodPost, "/new/project", "key=once&name=other", "").Body, "sent before with other values")

	refused := p.ask(http.MethodPost, "/new/secret", "name=not+a+name&value=hunter22", "")
	assert.Equal(j.t, http.StatusUnprocessableEntity, refused.Status)
	assert.Contains(j.t, refused.Body, `value="not a name"`)
	assert.NotContains(j.t, refused.Body, "hunter22")

	p.lookAsAViewer()
	p.sendTheOtherForms()
}

func (p plain) ask(method, path, form, tag string) regenttest.Reply {
	r, err := http.NewRequestWithContext(p.t.Context(), method, p.server.URL+path, strings.NewReader(form))
	require.NoError(p.t, err)
	r.Header = http.Header{
		"Authorization": {"Bearer " + p.token}, "If-None-Match": {tag},
		"Origin": {"https://" + r.Host}, "Content-Type": {"application/x-www-form-urlencoded"},
	}
	reply, err := p.server.Client().Transport.RoundTrip(r)
	require.NoError(p.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(p.t, err)
	return regenttest.Reply{Status: reply.StatusCode, Header: reply.Header, Body: string(body)}
}

func (p plain) lookAsAViewer() {
	p.token = p.c.NewPerson("watcher", api.Viewer).Token
	for _, path := range []string{"/", "/machines/m1", "/cluster", "/dns", "/sites/app.example.test", "/jump?q=e", p.session} {
		reply := p.ask(http.MethodGet, path, "", "")
		assert.Equal(p.t, http.StatusOK, reply.Status, path)
		assert.NotRegexp(p.t, `/new/(session|machine|main|zone)|/secrets|/edit|/stop|/input`, reply.Body, path)
	}
	assert.Equal(p.t, http.StatusForbidden, p.ask(http.MethodGet, "/secrets", "", "").Status)
	assert.Equal(p.t, http.StatusForbidden, p.ask(http.MethodPost, "/machines/m1/revoke", "", "").Status)
}

// sendTheOtherForms sends those that no browser's story has, and looks for each in the audit log.
func (p plain) sendTheOtherForms() {
	target := url.QueryEscape(p.t.TempDir())
	p.c.MustRegent("schedule", "create", "long", "--cron", "@yearly", "--", "sleep", "1000")
	run := p.c.MustRegent("schedule", "run", "long")
	for _, form := range []struct{ path, fields, action string }{
		{"/new/secret", "name=key&value=first+value", "secret.create"},
		{"/secrets/key/edit", "value=second+value", "secret.set"},
		{"/secrets/key/grant", "project=web", "secret.grant"},
		{"/new/key", "", "key.rotate"},
		{"/backups/target", "to=" + target + "&every=0&keep_daily=3", "backup.schedule"},
		{"/backups/forget?to=" + target, "", "backup.forget"},
		{"/people/watcher/recover", "", "person.recover"},
		{"/schedules/long/runs/" + run + "/cancel", "", "schedule.cancel"},
		{"/sites/app.example.test/edit", "machine=m1&port=1&allow=192.0.2.0/24", "site.retarget"},
		{"/sites/app.example.test/retry", "", "site.retry"},
		{"/new/record", "name=a.example.test&type=A&values=192.0.2.1%0D%0A192.0.2.2", "dns.set"},
		{"/dns/records/delete?name=a.example.test&type=A", "", "dns.delete"},
		{"/new/webhook", "name=chat&url=" + p.server.URL + "&kinds=nothing", "webhook.add"},
		{"/webhooks/chat/delete", "", "webhook.remove"},
		{"/machines/m1/renew", "", "machine.renew"},
		{"/machines/m1/revoke", "", "machine.revoke"},
	} {
		count := func() int {
			return p.c.Count(`SELECT count(*) FROM audit WHERE action = $1 AND refusal = ''`, form.action)
		}
		before := count()
		reply := p.ask(http.MethodPost, form.path, form.fields, "")
		_, problem, _ := strings.Cut(reply.Body, `id="problem"`)
		assert.Greater(p.t, count(), before, "%s: %.200s", form.path, problem)
		assert.Less(p.t, reply.Status, http.StatusBadRequest, form.path)
	}
}
