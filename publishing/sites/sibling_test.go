package sites_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/ui/uitest"
)

// Changes are also tried from the dashboard's own origin, and cookies under a
// harmless name, to show that no attempt fails by a slip of its own.
func TestASiblingSiteCannotUseABrowsersLogin(t *testing.T) {
	t.Parallel()
	const door = "regent.example.test"
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 1, Brokers: 1}, 0)
	ann, other := p.SignUp("ann", api.Owner), p.SignUp("other", api.Viewer).Token
	session := p.Launch("cat").ID
	var planted []string
	for _, name := range []string{"regent_login", "__Host-regent_login", "__host-regent_login", "=__Host-regent_login", "=regent_login"} {
		planted = append(planted, fmt.Sprintf("%s=%s; Domain=example.test; Path=/account; Secure", name, other), fmt.Sprintf("%s=%s; Domain=example.test; Path=/; Secure", name, other))
	}
	var heard sync.Map
	p.Publish(app, listen(t, func(w http.ResponseWriter, r *http.Request) {
		heard.Store(fmt.Sprint(r.Header), true)
		w.Header()["Set-Cookie"] = append([]string{"harmless=1; Domain=example.test; Path=/"}, planted...)
		fmt.Fprint(w, "<!doctype html><body>the site")
	}))
	p.MustRegent("site", "front-door", door)
	b := uitest.Start(t, uitest.Desktop, uitest.Hosts{Pattern: "*." + regenttest.Zone, Address: p.Edges[p.Mains[0]]})
	p.AwaitSite(app, sites.Live)
	p.AwaitSession(session, "running")

	b.Open("https://" + app)
	for _, cookie := range planted {
		uitest.Eval[string](b, fmt.Sprintf(`document.cookie = %q`, cookie))
	}
	b.Open("https://" + door + "/account")
	require.Equal(t, "/login", uitest.Eval[string](b, "location.pathname"), "a planted login")
	require.Contains(t, uitest.Eval[string](b, "document.cookie"), "harmless=1")
	attempt := p.Attempt(ann)
	b.Type("Name", "ann")
	b.Type("Password", attempt.Password)
	b.Type("Code", attempt.Code)
	b.Press("Sign in")
	b.Want("You are ann")

	// act tries a fetch, a terminal and a form, and reports whether the terminal opened.
	act := func(name string) (typed bool) {
		typed = uitest.Eval[bool](b, fmt.Sprintf(`(async () => {
			await fetch("https://%[1]s/api/v1/projects", {method: "POST", mode: "no-cors", credentials: "include", body: '{"name": "%[2]s-fetch"}'})
			const socket = new WebSocket("wss://%[1]s/api/v1/sessions/%[3]s/terminal")
			return new Promise(answer => { socket.onopen = () => answer(true); socket.onclose = () => answer(false) })
		})()`, door, name, session))
		uitest.Eval[bool](b, fmt.Sprintf(`{
			const form = Object.assign(document.createElement("form"), {method: "POST", action: "https://%s/new/project"})
			form.append(Object.assign(document.createElement("input"), {name: "name", value: "%s-form"}))
			document.body.appendChild(form).submit()
		}; true`, door, name))
		return typed
	}
	require.True(t, act("own"))
	b.Want("own-form")
	require.Equal(t, 2, p.Count(`SELECT count(*) FROM projects`))

	b.Open("https://" + app)
	b.Objects("CORS policy", `fetch("https://`+door+`/api/v1/projects", {credentials: "include"}).catch(() => {})`)
	b.Objects("frame-ancestors", `document.body.appendChild(document.createElement("iframe")).src = "https://`+door+`/account"`)
	assert.False(t, act("sibling"))
	b.Want("did not come from a page of")
	assert.Equal(t, 2, p.Count(`SELECT count(*) FROM projects`))

	b.Open("https://" + door + "/account")
	b.Want("You are ann")
	var secrets, headers []string
	for _, cookie := range b.Cookies() {
		if cookie.Domain == door {
			secrets = append(secrets, cookie.Value)
		}
	}
	for header := range heard.Range {
		headers = append(headers, header.(string))
	}
	require.NotEmpty(t, secrets)
	assert.Contains(t, fmt.Sprint(headers), "harmless=1")
	for _, secret := range secrets {
		assert.NotContains(t, fmt.Sprint(headers), secret)
	}
}
