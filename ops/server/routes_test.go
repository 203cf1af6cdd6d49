package server_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

// open is every route that needs no credential. Adding one is a decision.
var open = []string{
	"GET /healthz", "GET /readyz", "GET /api/v1/openapi.json",
	"POST /api/v1/cluster/mains", "POST /api/v1/machines", // an invitation is in the body
	"POST /api/v1/returns", "GET /api/v1/returns/{key}", // an expired machine shows its key
	"POST /api/v1/repoints", // a machine shows its key to a restored cluster
	"POST /api/v1/sign-out", // a credential is in the body
	"POST /api/v1/sign-in", "GET /api/v1/sign-in/passkey", "GET /api/v1/sign-up", "POST /api/v1/sign-up",
	"POST /api/v1/pairings", "GET /api/v1/pairing-states/{id}", "POST /api/v1/pairings/claim",
}

// openToViewers is every mutation that a viewer's token may try.
var openToViewers = []string{"POST /api/v1/tokens", "DELETE /api/v1/tokens/{id}", "DELETE /api/v1/logins/{id}"}

// ownersAlone matches the routes that must never be declared wider, whatever is added.
var ownersAlone = regexp.MustCompile(`^\w+ /api/v1/(people|secrets|key-rotations|audit|webhooks|profiles)|^(POST|PUT|PATCH|DELETE) /api/v1/(cluster|machines|projects|dns)`)

type route struct {
	Name      string
	Request   regenttest.Request
	Access    string `json:"x-access"`
	Mutates   bool   `json:"x-mutates"`
	Sensitive bool   `json:"x-sensitive"`
}

// walker is one kind of caller, and what it should be let through to.
type walker struct {
	name, token        string
	reaches            string // kinds of access
	mutates, sensitive bool
}

func TestEveryRouteAsEveryCaller(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 2})
	routes := routeTable(t, c)
	scoped := func(scope api.Name) string {
		return regenttest.Post[people.Issued](c, client.Path("tokens"), people.NewToken{Name: scope, Scope: scope}).Token
	}
	stale := c.SignUp("stale", api.Owner)
	c.Tamper(`UPDATE tokens SET verified_at = now() - interval '11 minutes'`)
	walkers := []walker{
		{"an owner's token", c.Token, "monitor diagnostic viewer operator owner", true, true},
		{"an operator's token", c.NewPerson("operator", api.Operator).Token, "diagnostic viewer operator", true, true},
		{"a viewer's token", c.NewPerson("viewer", api.Viewer).Token, "diagnostic viewer", true, true},
		{"an owner's run token", scoped("run"), "monitor diagnostic viewer operator", true, false},
		{"an owner's read token", scoped("read"), "monitor diagnostic viewer", false, false},
		{"an owner's fresh login", c.SignUp("fresh", api.Owner).Token, "monitor diagnostic viewer operator owner account", true, true},
		{"an owner's stale login", stale.Token, "monitor diagnostic viewer operator owner account", true, false},
		{"a viewer's login", c.SignUp("guest", api.Viewer).Token, "diagnostic viewer account", true, true},
	}
	removed := c.NewPerson("removed", api.Owner)
	c.Remove(removed)
	changes := func() int { return c.Count(`SELECT count(*) FROM audit WHERE refusal = '' AND address <> ''`) }
	before := changes()

	// A member checks the caller as the leader does, and then changes nothing.
	leader, member := c.Leader(), c.Members()[0]
	var public, viewers []string
	for _, r := range routes {
		require.Contains(t, []string{"anyone", "monitor", "diagnostic", "viewer", "operator", "owner", "account", "host", "machine"}, r.Access, r.Name)
		assert.Equal(t, r.Request.Method != http.MethodGet || strings.HasSuffix(r.Name, "/terminal") || strings.HasSuffix(r.Name, "/{port}"), r.Mutates, r.Name)
		if r.Access == "viewer" && r.Mutates {
			viewers = append(viewers, r.Name)
		}
		if r.Access == "anyone" {
			public = append(public, r.Name)
			if r.Mutates {
				assert.Equal(t, http.StatusMisdirectedRequest, c.Send(member, r.Request).Status, r.Name)
			}
			continue
		}
		if ownersAlone.MatchString(r.Name) {
			assert.Equal(t, "owner", r.Access, r.Name)
		}
		for _, r.Request.Token = range []string{"", c.Token[:len(c.Token)-1], removed.Token} {
			assert.Equal(t, http.StatusUnauthorized, c.Send(leader, r.Request).Status, r.Name)
		}
		for _, w := range walkers {
			r.Request.Token = w.token
			reply, what := c.Send(member, r.Request), r.Name+" with "+w.name
			switch {
			case r.Access == "host" || r.Access == "machine":
				assert.Equal(t, http.StatusUnauthorized, reply.Status, what)
			case !slices.Contains(strings.Fields(w.reaches), r.Access), r.Mutates && !w.mutates, r.Sensitive && !w.sensitive:
				assert.Equal(t, http.StatusForbidden, reply.Status, what)
			case r.Mutates:
				assert.Equal(t, http.StatusMisdirectedRequest, reply.Status, what)
				assert.Equal(t, "application/problem+json", reply.Header.Get("Content-Type"), what)
				assert.Contains(t, reply.Body, `"leader":"`+leader.URL()+`"`, what)
			default:
				assert.Contains(t, []int{http.StatusOK, http.StatusNotFound, http.StatusUnprocessableEntity}, reply.Status, what)
			}
		}
	}
	assert.ElementsMatch(t, open, public)
	assert.ElementsMatch(t, openToViewers, viewers)
	assert.Equal(t, before, changes())
}

func TestARouteWithNoDeclaredAccessIsRefused(t *testing.T) {
	_, err := (&api.Server{}).Handler([]api.Route{{Spec: api.Spec{Pattern: "GET /forgotten"}}})
	require.ErrorContains(t, err, "GET /forgotten has no guard")
}

func routeTable(t *testing.T, c *regenttest.Cluster) (routes []route) {
	var document struct{ Paths map[string]map[string]route }
	require.NoError(t, json.Unmarshal([]byte(c.Send(c.Mains[0], regenttest.Request{Path: "/api/v1/openapi.json"}).Body), &document))
	for path, methods := range document.Paths {
		for method, r := range methods {
			r.Request = regenttest.Request{Method: strings.ToUpper(method), Path: regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "x")}
			r.Name = r.Request.Method + " " + path
			routes = append(routes, r)
		}
	}
	return routes
}
