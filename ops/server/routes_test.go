package server_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
)

// open is every route that needs no credential. Adding one is a decision.
var open = []string{
	"GET /healthz", "GET /readyz", "GET /api/v1/openapi.json",
	"POST /api/v1/cluster/mains", "POST /api/v1/machines", // an invitation is in the body
	"POST /api/v1/returns", "GET /api/v1/returns/{key}", // an expired machine shows its key
	"POST /api/v1/sign-out", // a credential is in the body
}

func TestEveryRouteAsAStrangerAndOnAMember(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 2})
	leader, member := c.Leader(), c.Members()[0]
	var document struct {
		Paths map[string]map[string]struct {
			Access  string `json:"x-access"`
			Mutates bool   `json:"x-mutates"`
		}
	}
	require.NoError(t, json.Unmarshal([]byte(c.Send(member, regenttest.Request{Path: "/api/v1/openapi.json"}).Body), &document))
	audited := c.Count(`SELECT count(*) FROM audit WHERE refusal = ''`)

	var public []string
	for path, methods := range document.Paths {
		for method, route := range methods {
			request := regenttest.Request{Method: strings.ToUpper(method), Path: regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "x")}
			name := request.Method + " " + path
			assert.Equal(t, request.Method != http.MethodGet || strings.HasSuffix(path, "/terminal") || strings.HasSuffix(path, "/{port}"), route.Mutates, name)

			if route.Access == "anyone" {
				public = append(public, name)
			} else {
				for _, request.Token = range []string{"", c.Token[:len(c.Token)-1]} {
					assert.Equal(t, http.StatusUnauthorized, c.Send(leader, request).Status, name)
					assert.Equal(t, http.StatusUnauthorized, c.Send(member, request).Status, name)
				}
			}

			request.Token = c.Token
			switch reply := c.Send(member, request); {
			case route.Access == "host" || route.Access == "machine":
				assert.Equal(t, http.StatusUnauthorized, reply.Status, name)
			case route.Mutates:
				assert.Equal(t, http.StatusMisdirectedRequest, reply.Status, name)
				assert.Equal(t, "application/problem+json", reply.Header.Get("Content-Type"), name)
				assert.Contains(t, reply.Body, `"leader":"`+leader.URL()+`"`, name)
			case path != "/readyz":
				assert.Contains(t, []int{http.StatusOK, http.StatusNotFound, http.StatusUnprocessableEntity}, reply.Status, name)
			}
		}
	}
	assert.ElementsMatch(t, open, public)
	assert.Equal(t, audited, c.Count(`SELECT count(*) FROM audit WHERE refusal = ''`))
}
