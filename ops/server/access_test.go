package server_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/sessions"
)

// office is a cluster with two projects and one machine, which never links, so
// that its sessions stay pending.
type office struct {
	*regenttest.Cluster
	t *testing.T
}

func TestAccessEndsWhereItShould(t *testing.T) {
	t.Parallel()
	o := office{regenttest.Start(t, regenttest.Options{Mains: 1}), t}
	o.Simulate("away")
	o.MustRegent("project", "create", "web")
	o.MustRegent("project", "create", "payroll")
	o.operatorsDoNotReachEachOther()
	o.aWithdrawnGrantStartsNothingMore()
	o.aDemotedOwnerKeepsNothing()
	o.aRequestHeldOpenEndsWithItsToken()
}

func (o office) operator(name string) regenttest.Person {
	p := o.NewPerson(name, api.Operator)
	o.Grant(p, []api.Name{"web", "payroll"}, []api.Name{"away"})
	return p
}

// send derives its idempotency key from the request, so the same one is a repeat.
func (o office) send(p regenttest.Person, method, path, body string) regenttest.Reply {
	return o.Send(o.Leader(), regenttest.Request{Method: method, Path: "/api/v1" + path, Body: body, Token: p.Token, Key: method + path + body})
}

func (o office) start(p regenttest.Person, project api.Name) string {
	session, err := client.Post[sessions.Session](o.t.Context(), p.Client, client.Path("sessions"),
		sessions.New{Machine: "away", Project: project, Command: []string{"true"}, Restart: sessions.Always})
	require.NoError(o.t, err)
	return session.ID
}

func (o office) schedule(p regenttest.Person, name string) {
	reply := o.send(p, http.MethodPost, "/schedules", `{"name": "`+name+`", "cron": "0 0 29 2 *", "session": {"machine": "away", "command": ["true"]}}`)
	require.Equal(o.t, http.StatusCreated, reply.Status, reply.Body)
}

// On every route, another's thing answers as one that does not exist.
func (o office) operatorsDoNotReachEachOther() {
	ann, bob := o.operator("ann"), o.operator("bob")
	o.schedule(ann, "anns-schedule")
	o.Tamper(`INSERT INTO inbox (id, kind, key, subject, message, approval, person_id) VALUES ('anns-item', 'run.failed', '', '', '', false, '` + ann.ID + `')`)
	bodies := map[string]string{"input": `{"text": "x"}`, "answer": `{"decision": "acknowledge"}`}
	notFound := 0
	for kind, hers := range map[string]string{"sessions": o.start(ann, "web"), "schedules": "anns-schedule", "inbox": "anns-item"} {
		assert.Contains(o.t, o.send(ann, "", "/"+kind, "").Body, hers)
		assert.NotContains(o.t, o.send(bob, "", "/"+kind, "").Body, hers)
		for _, r := range routeTable(o.t, o.Cluster) {
			rest, ok := strings.CutPrefix(r.Request.Path, "/api/v1/"+kind+"/x")
			if !ok {
				continue
			}
			try := func(id string) regenttest.Reply {
				return o.send(bob, r.Request.Method, "/"+kind+"/"+id+strings.ReplaceAll(rest, "/x", "/1"), bodies[strings.TrimPrefix(rest, "/")])
			}
			reply := try(hers)
			assert.Equal(o.t, try("nothing").Body, strings.ReplaceAll(reply.Body, hers, "nothing"), r.Name)
			if reply.Status == http.StatusNotFound {
				notFound++
			}
		}
	}
	assert.GreaterOrEqual(o.t, notFound, 18, "requests must get past validation to prove anything")
}

func (o office) aWithdrawnGrantStartsNothingMore() {
	cy := o.operator("cy")
	kept, waiting, stopped := o.start(cy, "web"), o.start(cy, "payroll"), o.start(cy, "payroll")
	require.Equal(o.t, http.StatusOK, o.send(cy, http.MethodPost, "/sessions/"+stopped+"/stop", "").Status)

	o.Grant(cy, []api.Name{"web"}, []api.Name{"away"})
	stillWanted := func(id string) bool {
		return o.Count(`SELECT count(*) FROM sessions WHERE id = $1 AND (restart = 'always' OR stop_requested_at IS NULL)`, id) == 1
	}
	assert.True(o.t, stillWanted(kept))
	assert.False(o.t, stillWanted(waiting), "it would be given the project's secrets")
	assert.Equal(o.t, http.StatusNotFound, o.send(cy, http.MethodPost, "/sessions/"+stopped+"/stop", "").Status, "a repeat is authorized afresh")

	o.MustRegent("person", "set", "cy", "--role", "viewer")
	assert.False(o.t, stillWanted(kept))
	for action, subjects := range map[string]int{"person.grant": 3, "person.withdraw": 3} {
		assert.Equal(o.t, subjects, o.Count(`SELECT count(*) FROM audit WHERE action = $1
			AND subject IN ('project web for cy', 'project payroll for cy', 'machine away for cy')`, action), action)
	}
}

func (o office) aDemotedOwnerKeepsNothing() {
	di := o.NewPerson("di", api.Owner)
	o.schedule(o.operator("ed"), "eds")
	require.Equal(o.t, http.StatusOK, o.send(di, http.MethodPost, "/schedules/eds/pause", "").Status)
	var invitation identity.Invitation
	require.NoError(o.t, json.Unmarshal([]byte(o.send(di, http.MethodPost, "/machines/invitations", `{"name": "hers"}`).Body), &invitation))
	token, err := identity.ParseToken(invitation.Token, cluster.RoleMachine)
	require.NoError(o.t, err)
	anothers := o.Invite("anothers")

	o.MustRegent("person", "set", "di", "--role", "operator")
	assert.Equal(o.t, http.StatusNotFound, o.send(di, http.MethodPost, "/schedules/eds/pause", "").Status, "a repeat is authorized afresh")
	enrol := func(secret string) error {
		_, request := regenttest.NewKey(o.t)
		return o.Client.Do(o.t.Context(), http.MethodPost, client.Path("machines"), machines.Enroll{Claim: identity.Claim{Secret: secret, Request: request}}, nil)
	}
	assert.ErrorContains(o.t, enrol(token.Secret), "used, expired or unknown")
	assert.NoError(o.t, enrol(anothers))
}

func (o office) aRequestHeldOpenEndsWithItsToken() {
	trust, err := client.Trust(o.CAFile())
	require.NoError(o.t, err)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true, ExpectContinueTimeout: regenttest.Patience}}
	flo := o.NewPerson("flo", api.Owner)
	body, withheld := io.Pipe()
	defer withheld.Close()
	admitted, status := make(chan struct{}), make(chan int, 1)
	ctx := httptrace.WithClientTrace(o.t.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(admitted) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.Leader().URL()+client.Path("cluster", "invitations"), body)
	require.NoError(o.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + flo.Token}, "Expect": {"100-continue"}}
	go func() {
		defer close(status)
		if reply, err := web.Do(request); err == nil {
			status <- reply.StatusCode
			reply.Body.Close()
		}
	}()
	select {
	case <-admitted:
	case early := <-status:
		require.FailNow(o.t, "the main did not wait for the body", "status %d", early)
	}
	o.Remove(flo)
	assert.Equal(o.t, http.StatusUnauthorized, <-status)
}
