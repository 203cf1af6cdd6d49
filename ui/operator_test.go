package ui_test

import (
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
)

var links = regexp.MustCompile(`<a [^>]*href="(/[^"#]*)`)

func TestAnOperatorIsOfferedWhatWorksAndShownOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	c := regenttest.StartPublisher(t, regenttest.Options{Mains: 1, Brokers: 1}, 0)
	c.MustRegent("project", "create", "web")
	c.MustRegent("schedule", "create", "private-job", "--cron", "@yearly", "--", "false")
	c.MustRegent("schedule", "run", "private-job")
	c.MustRegent("token", "create", "private-token")
	c.Publish("other.example.test", 1)
	others := c.AwaitSession(c.Launch("sh", "-c", "sleep 600 # private-command").ID, "running").ID
	regenttest.Await(t, "the failed run is in the inbox", func() bool { return c.Count(`SELECT count(*) FROM inbox WHERE subject = 'private-job'`) > 0 })

	operator, main := c.NewPerson("worker", api.Operator), c.Mains[0]
	c.Grant(operator, []api.Name{"web"}, []api.Name{"m1"})
	ask := func(method, path, form string) regenttest.Reply {
		return c.Send(main, regenttest.Request{Method: method, Path: path, Body: form, Token: operator.Token,
			Header: http.Header{"Origin": {main.URL()}, "Content-Type": {"application/x-www-form-urlencoded"}}})
	}
	made := func(path, form string) string {
		reply := ask(http.MethodPost, path, form)
		require.Equal(t, http.StatusSeeOther, reply.Status, path)
		return reply.Header.Get("Location")
	}
	session := made("/new/session", "command=sleep+600&project=web")
	own := []string{session, made("/new/schedule", "name=own&cron=@yearly&command=true"), made("/new/site", "hostname=own.example.test&machine=m1&port=1")}
	c.AwaitSession(strings.TrimPrefix(session, "/sessions/"), "running")

	walk := []string{"/", "/jump?q=e"}
	for i := 0; i < len(walk); i++ {
		reply := ask(http.MethodGet, walk[i], "")
		if walk[i] != "/account" && !strings.HasPrefix(reply.Header.Get("Location"), "/verify") { // these are not for a token
			assert.Equal(t, http.StatusOK, reply.Status, walk[i])
		}
		assert.Empty(t, regexp.MustCompile(`private-\w+|/sites/other|`+others).FindString(reply.Body), walk[i])
		for _, link := range links.FindAllStringSubmatch(reply.Body, -1) {
			if to := html.UnescapeString(link[1]); !slices.Contains(walk, to) {
				walk = append(walk, to)
			}
		}
	}
	assert.Subset(t, walk, own)
	assert.Equal(t, `{"pending":0,"running":1,"unknown":0}`, strings.TrimSpace(ask(http.MethodGet, "/api/v1/session-counts", "").Body))

	for _, path := range []string{"/backups", "/secrets", "/people", "/people/tokens", "/webhooks", "/audit", "/dns/zones/example.test/plan"} {
		assert.Equal(t, http.StatusForbidden, ask(http.MethodGet, path, "").Status, path)
	}
	for _, path := range []string{"/sessions/" + others, "/sessions/" + others + "/text", "/schedules/private-job", "/sites/other.example.test"} {
		assert.Equal(t, http.StatusNotFound, ask(http.MethodGet, path, "").Status, path)
	}
}
