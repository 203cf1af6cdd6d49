package people_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

func TestThereIsAlwaysAnOwner(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	send := func(token, method, name, body string) func() func() regenttest.Reply {
		return func() func() regenttest.Reply {
			return c.SendLater(c.Mains[0], regenttest.Request{Method: method, Path: client.Path("people", name), Token: token, Body: body})
		}
	}
	c.MustRegent("person", "invite", "pending", "--role", "owner")
	assert.Contains(t, c.Regent("person", "remove", "owner").Stderr, "last owner", "an invitation is not yet an owner")
	assert.Contains(t, c.Regent("person", "set", "owner", "--role", "viewer").Stderr, "last owner")

	x, y := c.NewPerson("x", api.Owner), c.NewPerson("y", api.Owner)
	c.MustRegent("person", "remove", "owner")
	assert.Zero(t, c.Count(`SELECT count(*) FROM links WHERE made_by IN (SELECT id FROM people WHERE name = 'owner')`), "their invitations end with them")

	// One leaves while the other steps down.
	assert.Equal(t, []int{http.StatusOK, http.StatusConflict},
		c.Race(send(x.Token, http.MethodDelete, "x", ""), send(y.Token, http.MethodPatch, "y", `{"role": "viewer"}`)))

	// Two remove each other.
	var survivor people.Issued
	require.NoError(t, json.Unmarshal([]byte(c.MustRegent("token", "reset", "--data-dir", c.Mains[0].Dir, "--json")), &survivor))
	c.Client = c.ClientWith(survivor.Token)
	rival := c.NewPerson("z", api.Owner)
	assert.Equal(t, []int{http.StatusOK, http.StatusUnauthorized},
		c.Race(send(survivor.Token, http.MethodDelete, "z", ""), send(rival.Token, http.MethodDelete, string(survivor.Person), "")))
	assert.Equal(t, 1, c.Count(`SELECT count(*) FROM people WHERE role = 'owner' AND joined_at IS NOT NULL AND removed_at IS NULL`))
}

// askAndHangUp asks for the cluster's status, and closes its half of the connection.
func askAndHangUp(t *testing.T, c *regenttest.Cluster, token string) (reply string) {
	trust, err := client.Trust(c.CAFile())
	require.NoError(t, err)
	conn, err := tls.Dial("tcp", c.Mains[0].Listen, trust)
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /api/v1/cluster HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "+token+"\r\n\r\n")
	require.NoError(t, errors.Join(err, conn.CloseWrite()))
	text, err := io.ReadAll(conn)
	require.NoError(t, err)
	return string(text)
}

func TestTokens(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	status := func(token, method, path string) int {
		return c.Send(c.Mains[0], regenttest.Request{Method: method, Path: "/api/v1" + path, Token: token}).Status
	}
	brief := regenttest.Post[people.Issued](c, client.Path("tokens"), people.NewToken{Name: "Brief", Scope: "full", Days: 1})
	assert.WithinDuration(t, time.Now().Add(24*time.Hour), brief.ExpiresAt, time.Hour)
	assert.Contains(t, c.Regent("token", "create", "brief").Stderr, "you have a token named brief")
	child, err := client.Post[people.Issued](t.Context(), c.ClientWith(brief.Token), client.Path("tokens"), people.NewToken{Name: "child", Days: 366})
	require.NoError(t, err)
	assert.Equal(t, brief.ExpiresAt, child.ExpiresAt, "a token cannot outlive its maker")
	assert.Equal(t, api.ScopeRead, child.Scope)

	viewer := c.NewPerson("viewer", api.Viewer)
	assert.Equal(t, http.StatusNotFound, status(viewer.Token, http.MethodDelete, "/tokens/"+brief.ID))
	assert.Equal(t, http.StatusForbidden, status(viewer.Token, http.MethodGet, "/tokens?everyone=true"))
	assert.NotContains(t, c.MustRegent("token", "list"), "viewer")
	assert.Contains(t, c.MustRegent("token", "list", "--everyone"), "viewer")
	assert.Equal(t, http.StatusForbidden, status(c.MustRegent("token", "create", "ci", "--scope", "run"), http.MethodDelete, "/tokens/host"))

	assert.Equal(t, http.StatusOK, status(child.Token, http.MethodGet, "/me"))
	c.MustRegent("token", "revoke", "child")
	assert.Equal(t, http.StatusUnauthorized, status(child.Token, http.MethodGet, "/me"))
	began := time.Now()
	reply := askAndHangUp(t, c, child.Token)
	assert.True(t, strings.HasPrefix(reply, "HTTP/1.1 401") || time.Since(began) > time.Second, "only a slow database lets it pass unchecked: %s", reply)
	c.Tamper(`UPDATE tokens SET expires_at = now() WHERE name = 'brief'`)
	assert.Equal(t, http.StatusUnauthorized, status(brief.Token, http.MethodGet, "/me"))
	c.MustRegent("token", "create", "brief")
}

func TestCookiesWorkOnlyFromTheirOwnOrigin(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	main, account := c.Mains[0], c.SignUp("someone", api.Owner)
	send := func(method, path, body string, header http.Header) regenttest.Reply {
		header.Set("Cookie", "__Host-regent_login="+account.Token)
		return c.Send(main, regenttest.Request{Method: method, Path: path, Body: body, Header: header})
	}
	for origin, allowed := range map[string]bool{main.URL(): true, "": false, "null": false, "https://127.0.0.1:1": false, "http://" + main.Listen: false} {
		for what, reply := range map[string]regenttest.Reply{
			"mutation":  send(http.MethodPost, "/api/v1/projects", `{"name": "web"}`, http.Header{"Origin": {origin}}),
			"WebSocket": send(http.MethodGet, "/api/v1/me", "", http.Header{"Origin": {origin}, "Upgrade": {"websocket"}}),
			"form":      send(http.MethodPost, "/login", "", http.Header{"Origin": {origin}}),
		} {
			assert.Equal(t, allowed, reply.Status != http.StatusForbidden, "a %s from %q", what, origin)
		}
	}

	// No proxy is declared, so nothing that one would say is believed.
	reply := send(http.MethodPost, "/logout", "", http.Header{"Origin": {main.URL()}, "X-Forwarded-Proto": {"http"}, "X-Forwarded-For": {"192.0.2.1"}})
	assert.Regexp(t, `^__Host-regent_login=;.*; HttpOnly; Secure; SameSite=Lax$`, reply.Header.Get("Set-Cookie"))
	assert.Equal(t, 1, c.Count(`SELECT count(*) FROM audit WHERE action = 'person.sign_out' AND actor = 'someone' AND address = '127.0.0.1'`))
	assert.Equal(t, http.StatusUnauthorized, send(http.MethodGet, "/api/v1/me", "", http.Header{}).Status)
}

func TestASingleMainPrintsHowToGetGoing(t *testing.T) {
	t.Parallel()
	r := &rig.Rig{Binary: regenttest.Binary(t), Dir: t.TempDir(), DatabaseURL: postgrestest.URL(t)}
	address := regenttest.Loopback(regenttest.Ports(t))
	main := r.NewMain("a", address, address)
	main.Argv = append([]string{"sh", "-c", `exec "$@" >&2`, "sh"}, main.Argv...) // the log takes only standard error
	require.NoError(t, main.Start())
	t.Cleanup(main.Kill)
	var printed []byte
	regenttest.Await(t, "the main is ready", func() bool {
		printed, _ = os.ReadFile(main.Log)
		return strings.Contains(string(printed), "machine invite")
	})
	assert.NotContains(t, string(printed), "regent_")

	script := strings.Join(regexp.MustCompile(`export .*`).FindAllString(string(printed), -1), "\n") + "\nregent machine invite"
	shell := exec.Command("sh", "-ec", script)
	shell.Env = append(os.Environ(), "PATH="+filepath.Dir(r.Binary)+":"+os.Getenv("PATH"))
	result := regenttest.Run(t, shell)
	assert.Zero(t, result.Code, result.Stderr)

	link := regexp.MustCompile(`https://\S+/setup\S+`).FindString(string(printed))
	trust, err := client.Trust(r.CAFile())
	require.NoError(t, err)
	_, err = client.Post[people.Issued](t.Context(), client.New(client.Config{Mains: r.URLs(), TLS: trust}), client.Path("sign-up"), regenttest.Acceptance(t, link))
	require.NoError(t, err)
}

func TestRevocationEndsOpenRequestsOnEveryMain(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Brokers: 1, Prepare: func(m *rig.Main) { m.Env = append(m.Env, "PGAPPNAME="+m.Name) }})
	c.AwaitLinks()
	quiet := c.AwaitSession(c.Launch("sleep", "600").ID, "running")
	fastest := time.Hour
	for name, revoke := range map[string]func(regenttest.Person){
		"removed": c.Remove,
		"demoted": func(p regenttest.Person) { c.MustRegent("person", "set", p.Name, "--role", "operator") },
		"revoked": func(p regenttest.Person) {
			regenttest.Post[people.Credential](c, client.Path("sign-out"), people.SignOut{Token: p.Token})
		},
	} {
		p := c.NewPerson(name, api.Owner)
		var open []func() regenttest.Reply
		for _, m := range c.Mains {
			since := time.Now()
			open = append(open, c.SendLater(m, regenttest.Request{Path: client.Path("sessions", quiet.ID, "output") + "?wait=20", Token: p.Token}))
			regenttest.Await(t, "main "+m.Name+" watches the request", func() bool {
				return c.Count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = $1
					AND query_start > $2 AND query LIKE '%c.id = ANY%'`, m.Name, since) > 0
			})
		}
		revoke(p)
		committed := time.Now()
		for _, reply := range open {
			assert.Equal(t, http.StatusUnauthorized, reply().Status, name)
		}
		t.Logf("%s: felt on all mains after %s", name, time.Since(committed))
		fastest = min(fastest, time.Since(committed))
	}
	assert.Less(t, fastest, time.Second, "a busy machine can delay one round, but only the product all three")
}
