package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/projects"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func TestARouteWithoutAGuardIsNotServed(t *testing.T) {
	_, err := (&api.Server{}).Handler([]api.Route{api.Raw(api.Spec{Pattern: "GET /forgotten"}, nil)})
	assert.ErrorContains(t, err, "GET /forgotten")
}

func TestAnIdempotencyKeyActsOnce(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3})
	invite := regenttest.Request{Method: http.MethodPost, Path: "/api/v1/cluster/invitations", Token: c.Token, Key: "k", Body: `{"name": "d"}`}
	leader := c.Leader()

	var racing []func() regenttest.Reply
	for range 8 {
		racing = append(racing, c.SendLater(leader, invite))
	}
	first := racing[0]()
	require.Equal(t, http.StatusCreated, first.Status, first.Body)
	for _, reply := range racing[1:] {
		assert.Equal(t, first.Body, reply().Body)
	}

	leader.Kill()
	leader = c.AwaitNewLeader(leader)
	replay := c.Send(leader, invite)
	assert.Equal(t, http.StatusCreated, replay.Status)
	assert.Equal(t, first.Body, replay.Body)
	assert.Equal(t, 1, c.Count(`SELECT count(*) FROM invitations WHERE name = 'd'`))
	assert.Equal(t, 1, c.Count(`SELECT count(*) FROM audit WHERE action = 'cluster.invite' AND subject = 'd'`))

	var invitation identity.Invitation
	require.NoError(t, json.Unmarshal([]byte(first.Body), &invitation))
	assert.Zero(t, c.Count(`SELECT count(*) FROM idempotency_keys WHERE position($1::bytea IN reply) > 0`, []byte(invitation.Token[:20])), "a reply is stored in the clear")

	otherBody, otherRoute, stranger := invite, invite, invite
	otherBody.Body, otherRoute.Path, stranger.Token = `{"name": "e"}`, "/api/v1/projects", ""
	assert.Equal(t, http.StatusUnprocessableEntity, c.Send(leader, otherBody).Status)
	assert.Equal(t, http.StatusUnprocessableEntity, c.Send(leader, otherRoute).Status)
	assert.Equal(t, http.StatusUnauthorized, c.Send(leader, stranger).Status)
	assert.Zero(t, c.Count(`SELECT count(*) FROM projects`))
}

func TestInput(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	send := func(method, path, body string) regenttest.Reply {
		return c.Send(c.Mains[0], regenttest.Request{Method: method, Path: "/api/v1/" + path, Token: c.Token, Body: body})
	}

	assert.Equal(t, http.StatusCreated, send("POST", "projects", "\uFEFF{\r\n  \"name\": \" Web \"\r\n}\r\n\r\n").Status)
	assert.Regexp(t, `^\{"name":"web","created_at":"[-0-9]+T[:.0-9]+Z"`, send("GET", "projects/WEB", "").Body)

	for _, wrong := range []struct {
		method, path, body string
		status             int
		detail             string
	}{
		{"POST", "projects", `{"name": "web"}`, 409, "a project named web exists"},
		{"POST", "projects", ``, 422, "name is required"},
		{"POST", "projects", `{"name": "canary/x"}`, 422, "name must be 1 to 63 letters"},
		{"POST", "projects", `{"name": ["canary"]}`, 422, "name has the wrong type"},
		{"POST", "projects", `{"title": "canary"}`, 422, `"title" is not a field`},
		{"POST", "projects", `{"name": "a", "name": "canary"}`, 422, "repeats a field"},
		{"POST", "projects", `{"name": "canary"`, 422, "not valid JSON"},
		{"POST", "projects", `{"name": "canary"} {}`, 422, "one JSON object"},
		{"POST", "projects", `["canary"]`, 422, "one JSON object"},
		{"POST", "projects", `{"name": "canary\u0000"}`, 422, "NUL"},
		{"POST", "projects", `{"name": "canary\ud800"}`, 422, "not valid JSON in UTF-8"},
		{"POST", "projects", "{\"name\": \"canary\xff\"}", 422, "not valid JSON in UTF-8"},
		{"POST", "projects", strings.Repeat("[", 100_000), 422, "nest at most"},
		{"POST", "projects", `{"name": "canary` + strings.Repeat("x", 1<<20) + `"}`, 413, "at most 1 MiB"},
		{"POST", "sessions", `{"command": []}`, 422, "command must be at least 1"},
		{"POST", "sessions", `{"command": ["true"], "env": {"A B": "canary"}}`, 422, "env[A B] must be named"},
		{"POST", "sessions", `{"command": ["true"], "machine": "nowhere"}`, 422, "no machine is named nowhere"},
		{"GET", "projects?limit=1001", "", 422, "limit must be at most 1000"},
		{"GET", "projects?limit=ten", "", 422, "limit has the wrong type"},
		{"GET", "projects?cursor=%00", "", 422, "without NUL"},
		{"GET", "sessions?machin=x", "", 422, `"machin" is not a parameter`},
		{"GET", "projects/%ff", "", 422, "UTF-8"},
		{"GET", "projects/none", "", 404, `no project is named "none"`},
		{"GET", "nothing", "", 404, "no such route"},
		{"PUT", "projects", "", 405, "GET or POST"},
	} {
		reply := send(wrong.method, wrong.path, wrong.body)
		var problem api.Problem
		require.NoError(t, json.Unmarshal([]byte(reply.Body), &problem), wrong.detail)
		assert.Equal(t, wrong.status, reply.Status, wrong.detail)
		assert.Contains(t, problem.Detail, wrong.detail)
		assert.NotContains(t, reply.Body, "canary")
	}
	assert.Equal(t, 1, c.Count(`SELECT count(*) FROM projects`))
}

func TestListsArePaged(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	assert.JSONEq(t, `{"items": []}`, c.Send(c.Mains[0], regenttest.Request{Path: "/api/v1/projects", Token: c.Token}).Body)
	_, err := c.DB.Exec(t.Context(), `SELECT regent_admit(); INSERT INTO projects (name, created_at) SELECT to_char(i, 'FM0000'), now() FROM generate_series(1, 2000) i`)
	require.NoError(t, err)

	page := regenttest.Get[api.List[projects.Project]](c, client.Path("projects"))
	assert.Len(t, page.Items, 100)
	all, err := client.List[projects.Project](t.Context(), c.Client, client.Path("projects"), nil, 0)
	require.NoError(t, err)
	require.Len(t, all.Items, 2000)
	assert.Empty(t, all.Next)
	for i, project := range all.Items {
		require.Equal(t, fmt.Sprintf("%04d", i+1), string(project.Name))
	}
}
