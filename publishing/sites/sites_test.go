package sites_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/qualify/dnssim"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
)

func TestTheLifeOfASite(t *testing.T) {
	t.Parallel()
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 1, Brokers: 1}, 0)
	visitor, one, two := p.Visitor(p.Mains[0]), strconv.Itoa(serve(t, "one")), strconv.Itoa(serve(t, "two"))

	published := p.Regent("publish", " HTTPS://App.Example.Test./ ", "--machine", "M1", "--port", one)
	require.Zero(t, published.Code, published.Stderr)
	_, edgePort, _ := net.SplitHostPort(p.Edges[p.Mains[0]])
	assert.Equal(t, "https://"+app+":"+edgePort+"\n", published.Stdout)
	assert.Regexp(t, `(?s)DNS.*Certificate.*Route.*Probe.*Reachable by loopback on a main only`, published.Stderr)
	assert.Equal(t, "one", visit(visitor, app))
	awaitZone(t, p, alias(app), edgeAt(1))
	assert.Contains(t, p.MustRegent("site", "certificates"), "*.example.test")

	// A large body arrives whole in both directions, and a real token does not.
	body := strings.Repeat("0123456789", 1_000_000)
	request, _ := http.NewRequest(http.MethodPost, "https://"+app, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+p.Token)
	assert.Equal(t, sha256.Sum256([]byte("one"+body)), sha256.Sum256([]byte(send(visitor, request))))

	// Other sites come and go beside an open WebSocket. One that clashes holds up no other.
	echoes := socket(t, visitor, app)
	p.World.Add(dnssim.Entry{Name: "mail.example.test", Type: record.A, TTL: 300, Value: "192.0.2.1"})
	p.MustRegent("publish", "mail.example.test", "--port", two, "--detach")
	for _, hostname := range []string{"example.test", "a.b.example.test", "bücher.example.test"} {
		p.MustRegent("publish", hostname, "--port", two)
		assert.Equal(t, "two", visit(visitor, hostname))
		p.MustRegent("unpublish", hostname)
		assert.Equal(t, "404", visit(visitor, hostname))
	}
	assert.Equal(t, sites.DNS, awaitProblem(t, p, "mail.example.test", "192.0.2.1").State)
	p.MustRegent("unpublish", "mail.example.test")
	assert.True(t, echoes())
	assert.Equal(t, 2, p.Count(`SELECT count(*) FROM certificates`))

	// A change that fails leaves the old site serving, and as private as it was.
	failed := p.Regent("site", "retarget", app, "--port", strconv.Itoa(regenttest.Ports(t)), "--public", "--timeout", "0s")
	assert.Equal(t, 1, failed.Code)
	assert.Regexp(t, `Before +m1:`+one+`, for loopback only\nAfter +m1:\d+, for anyone`, failed.Stderr)
	stuck := awaitProblem(t, p, app, "nothing listens")
	assert.NotNil(t, stuck.NextAttempt)
	assert.False(t, stuck.Serving.Public)
	assert.Equal(t, "one", visit(visitor, app))
	p.MustRegent("site", "retarget", app, "--port", two, "--allow", "203.0.113.9/24")
	assert.Equal(t, "two", visit(visitor, app))
	assert.Regexp(t, `live +m1:`+two+` +loopback, 203.0.113.0/24 only`, p.MustRegent("site", "list"))

	// The machine goes, and comes back with a limit on its ports.
	broker := p.Brokers[0]
	broker.Stop()
	regenttest.Await(t, "the edge says that it is offline", func() bool { return visit(visitor, app) == "503" })
	awaitProblem(t, p, app, "machine m1 is offline")
	broker.Argv = append(broker.Argv, "--ports", "80-90, "+two)
	require.NoError(t, broker.Start())
	regenttest.Await(t, "the site is back", func() bool { return visit(visitor, app) == "two" })
	p.MustRegent("site", "retarget", app, "--port", one, "--detach")
	awaitProblem(t, p, app, "--ports does not allow")
	session := p.Launch("cat")
	p.AwaitSession(session.ID, "running")
	assert.Contains(t, forward(t, p, session.ID, one), "--ports does not allow")
	assert.Empty(t, forward(t, p, session.ID, two))

	p.MustRegent("unpublish", app)
	awaitZone(t, p, "mail.example.test A 192.0.2.1")
	regenttest.Await(t, "the broker has closed its ports", func() bool { return p.Count(`SELECT count(*) FROM site_machines`) == 0 })
}

// forward returns why a port-forward is refused, if it is.
func forward(t *testing.T, p *regenttest.Publisher, session, port string) (refusal string) {
	trust, err := client.Trust(p.CAFile())
	require.NoError(t, err)
	url := "wss" + strings.TrimPrefix(p.URLs()[0], "https") + client.Path("sessions", session, "ports", port)
	ws, reply, err := (&websocket.Dialer{TLSClientConfig: trust}).Dial(url, http.Header{"Authorization": {"Bearer " + p.Token}})
	require.NotNil(t, reply, err)
	defer reply.Body.Close()
	if err == nil {
		ws.Close()
	}
	body, _ := io.ReadAll(reply.Body)
	return string(body)
}

func TestAnEdgeWithTwoFamiliesAndAPlainPort(t *testing.T) {
	t.Parallel()
	plain := regenttest.Loopback(regenttest.Ports(t))
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 1, Brokers: 1, Prepare: func(m *rig.Main) {
		m.Argv = append(m.Argv, "--edge-http", plain, "--edge-address", " 2001:DB8:0::1 ")
	}}, 0)
	p.Publish(app, serve(t, "one"))
	p.AwaitSite(app, sites.Live)
	awaitZone(t, p, alias(app), edgeAt(1), "regent-edge.example.test AAAA 2001:db8::1")

	request, _ := http.NewRequest(http.MethodGet, "http://"+plain+"/a?b=c", nil)
	request.Host, request.Close = app+":80", true
	reply, err := (&http.Transport{}).RoundTrip(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	_, tlsPort, _ := net.SplitHostPort(p.Edges[p.Mains[0]])
	assert.Equal(t, "https://"+app+":"+tlsPort+"/a?b=c", reply.Header.Get("Location"))

	t.Log("a main that reads the routes before it knows its key saves them later, without complaint")
	main := p.Mains[0]
	main.Kill()
	saved := filepath.Join(main.Dir, "edge.json")
	require.NoError(t, os.RemoveAll(saved))
	p.Heal()
	regenttest.Await(t, "the routes are saved", func() bool { _, err := os.Stat(saved); return err == nil })
	log, err := os.ReadFile(main.Log)
	require.NoError(t, err)
	assert.NotContains(t, string(log), "master key")
}

func TestWhoMayPublishWhat(t *testing.T) {
	t.Parallel()
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 1, Brokers: 1}, 0)
	visitor, one, two := p.Visitor(p.Mains[0]), serve(t, "one"), serve(t, "two")
	for body, says := range map[string]string{
		`"hostname": "regent-edge.example.test", "port": 1`:                        "reserved",
		`"hostname": "_acme-challenge.example.test", "port": 1`:                    "underscore",
		`"hostname": "*.example.test", "port": 1`:                                  "wildcard",
		`"hostname": "app.notexample.test", "port": 1`:                             "none of Regent's zones",
		`"hostname": "a.example.test/path", "port": 1`:                             "not a DNS name",
		`"hostname": "a.example.test"`:                                             "port is required",
		`"hostname": "a.example.test", "port": 65536`:                              "port must be at most",
		`"hostname": "a.example.test", "port": 1, "machine": "m9"`:                 "no machine is named m9",
		`"hostname": "a.example.test", "port": 1, "allow": ["0.0.0.0/0"]`:          "make the site public",
		`"hostname": "a.example.test", "port": 1, "allow": ["home"]`:               "not an IP address",
		`"hostname": "a.example.test", "port": 1, "allow": ["::1"], "public":true`: "one or the other",
	} {
		reply := p.Send(p.Mains[0], regenttest.Request{Method: http.MethodPost, Path: client.Path("sites"), Token: p.Token, Body: "{" + body + "}"})
		assert.Equal(t, http.StatusUnprocessableEntity, reply.Status, body)
		assert.Contains(t, reply.Body, says)
	}

	ann, bob := p.NewPerson("ann", api.Operator), p.NewPerson("bob", api.Operator)
	as := func(who regenttest.Person, method, hostname string, in any) int {
		path := strings.TrimSuffix(client.Path("sites", hostname), "/")
		if problem, ok := errors.AsType[*api.Problem](who.Client.Do(t.Context(), method, path, in, nil)); ok {
			return problem.Status
		}
		return 0
	}
	wish := sites.NewSite{Hostname: app, Spec: sites.Spec{Port: one}}
	assert.Equal(t, http.StatusForbidden, as(ann, http.MethodPost, "", wish))
	p.Grant(ann, nil, []api.Name{"m1"})
	p.Grant(bob, nil, []api.Name{"m1"})
	assert.Equal(t, http.StatusForbidden, as(ann, http.MethodPost, "", sites.NewSite{Hostname: app, Spec: sites.Spec{FrontDoor: true}}))
	require.Zero(t, as(ann, http.MethodPost, "", wish))
	assert.Equal(t, http.StatusConflict, as(bob, http.MethodPost, "", wish))
	assert.Equal(t, http.StatusNotFound, as(bob, http.MethodDelete, app, nil))
	p.AwaitSite(app, sites.Requested)
	p.MustRegent("inbox", "deny", open(p, "site.request")[0].ID)
	p.AwaitSite(app, sites.Denied)
	assert.Empty(t, zone(p))

	// An approval is for what the owner read, and the one who asked cannot give it.
	require.Zero(t, as(ann, http.MethodPost, "", wish))
	read := open(p, "site.request")[0]
	require.Zero(t, as(ann, http.MethodPut, app, sites.Spec{Port: two}))
	assert.Equal(t, 1, p.Regent("inbox", "allow", read.ID).Code)
	asked := open(p, "site.request")[0]
	assert.Contains(t, asked.Message, fmt.Sprintf("ann asks to publish m1:%d, for loopback only", two))
	require.Error(t, ann.Client.Do(t.Context(), http.MethodPost, client.Path("inbox", asked.ID, "answer"), map[string]string{"decision": "allow"}, nil))
	p.MustRegent("inbox", "allow", asked.ID)
	p.AwaitSite(app, sites.Live)
	assert.Equal(t, "two", visit(visitor, app))

	require.Zero(t, as(ann, http.MethodPut, app, sites.Spec{Port: two, Public: true}))
	site := p.AwaitSite(app, sites.Live)
	assert.False(t, site.Public || site.Serving.Public)
	require.Zero(t, as(ann, http.MethodDelete, app, nil))
	assert.Empty(t, open(p, "site.request"))
	awaitZone(t, p)

	// Having asked for a name gives no say in the site that an owner puts there.
	const door = "regent.example.test"
	require.Zero(t, as(ann, http.MethodPost, "", sites.NewSite{Hostname: door, Spec: sites.Spec{Port: one, Public: true, OwnCertificate: true}}))
	assert.Contains(t, open(p, "site.request")[0].Message, "for anyone (named in public certificate logs)")
	assert.Contains(t, p.Regent("site", "retarget", door, "--port", strconv.Itoa(two)).Stderr, "is not published")
	p.MustRegent("site", "front-door", door, "--detach")
	assert.Equal(t, http.StatusNotFound, as(ann, http.MethodDelete, door, nil))
}

func TestHostnamesAreTakenAsTyped(t *testing.T) {
	t.Parallel()
	for _, typed := range []string{"APP.example.test", " app.example.test.\r\n", "\uFEFFhttps://app.example.test/", "http://App.example.test", "ａｐｐ.example.test"} {
		name, err := sites.ParseHostname(typed)
		assert.NoError(t, err, typed)
		assert.Equal(t, record.Name(app), name, typed)
	}
	for _, typed := range []string{"", "app", "127.0.0.1", "ftp://app.example.test", "app.example.test:8443", "a b.example.test", "a..example.test"} {
		_, err := sites.ParseHostname(typed)
		assert.Error(t, err, typed)
	}
}
