package dns_test

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/ops/regenttest/ledgertest"
	"github.com/regent/regent/qualify/dnssim"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
)

func TestAnOwnerManagesAZoneThroughAFailover(t *testing.T) {
	t.Parallel()
	sim, _ := ledgertest.Simulator(t)
	sim.AddZone("example.test")
	token := sim.Settings(provider.Cloudflare, "example.test")["api_token"]
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Prepare: func(m *rig.Main) { m.Argv = append(m.Argv, "--dns-simulator", sim.URL) }})
	add := func(secret string, flags ...string) regenttest.Result {
		cmd := c.Command(t.Context(), append([]string{"dns", "add", "Example.TEST.", "--provider", "Cloudflare"}, flags...)...)
		cmd.Stdin = strings.NewReader(secret + "\r\n")
		return regenttest.Run(t, cmd)
	}
	refused := func(why string, args ...string) {
		t.Helper()
		result := c.Regent(append([]string{"dns"}, args...)...)
		assert.Equal(t, 1, result.Code, args)
		assert.Contains(t, result.Stderr, why)
	}
	await := func(name string, state dns.State) {
		t.Helper()
		regenttest.Await(t, name+" is "+string(state), func() bool {
			list := regenttest.Get[api.List[dns.Record]](c, "/api/v1/dns/records?name="+name)
			return len(list.Items) == 1 && list.Items[0].State == state
		})
	}
	const alerts = `SELECT count(*) FROM inbox WHERE kind = 'dns.trouble' AND cleared_at IS NULL`

	wrong := add(token + "WRONG")
	assert.Contains(t, wrong.Stderr, "refused the credentials")
	assert.NotContains(t, wrong.Stderr, token)
	require.Zero(t, add(token).Code)
	assert.Contains(t, add(token).Stderr, "--replace")
	require.Zero(t, add(token, "--replace").Code)
	assert.Regexp(t, `example.test +cloudflare`, c.MustRegent("dns", "providers"))

	// A clash is an alert until its record is adopted.
	sim.Add(dnssim.Entry{Name: "old.example.test", Type: record.A, TTL: 300, Value: theirs})
	c.MustRegent("dns", "set", "OLD.example.test.", "a", one)
	await("old.example.test", dns.Foreign)
	assert.Regexp(t, `foreign +`+one+` +`+theirs+` +manual +20`, c.MustRegent("dns", "list"))
	assert.Regexp(t, `refuse +old.example.test`, c.MustRegent("dns", "plan"))
	assert.Equal(t, 1, c.Count(alerts))
	refused("in the zone:   A "+theirs, "adopt", "old.example.test", "A")
	c.MustRegent("dns", "adopt", "old.example.test", "A", "--yes")
	assert.Zero(t, c.Count(alerts))
	assert.Equal(t, "Nothing to do.", c.MustRegent("dns", "plan", "example.test"))

	sim.Add(dnssim.Entry{Name: "old.example.test", Type: record.A, TTL: 300, Value: two})
	c.MustRegent("dns", "check")
	await("old.example.test", dns.Drift)
	refused("delete or release them first", "remove", "example.test")
	refused("whole A record", "delete", "old.example.test", "A", two)
	refused("none of Regent's zones", "set", "app.notexample.test", "A", one)
	refused("apex", "set", "example.test", "CNAME", "a.example.net")
	refused("repeats", "set", "example.test.example.test", "A", one)
	c.MustRegent("dns", "release", "old.example.test", "A", "--yes")
	assert.Zero(t, c.Count(alerts))
	assert.Zero(t, sim.TakeCounts().Writes)

	viewer := c.NewPerson("vi", api.Viewer)
	assert.Equal(t, http.StatusOK, c.Send(c.Leader(), regenttest.Request{Path: "/api/v1/dns/records", Token: viewer.Token}).Status)
	assert.Equal(t, http.StatusForbidden, c.Send(c.Leader(), regenttest.Request{Method: http.MethodPost, Path: "/api/v1/dns/records", Token: viewer.Token}).Status)

	// The leader freezes with its write on the way, and that lands under its successor.
	sent, lands := make(chan struct{}), make(chan struct{})
	land := sync.OnceFunc(func() { close(lands) })
	defer land()
	sim.Misbehave(onWrites(sync.OnceValue(func() dnssim.Fault {
		close(sent)
		<-lands
		return dnssim.None
	})))
	c.MustRegent("dns", "set", "app.example.test", "A", one)
	<-sent
	old := c.Leader()
	old.Pause()
	c.AwaitNewLeader(old)
	await("app.example.test", dns.Uncertain)
	land()
	await("app.example.test", dns.Synced)
	old.Resume()
	assert.Equal(t, 1, sim.TakeCounts().Writes)
	assert.Equal(t, []string{one}, served(t, sim.Nameserver, "app.example.test", record.A))

	var list api.List[dns.Record]
	require.NoError(t, json.Unmarshal([]byte(c.MustRegent("dns", "list", "--json")), &list))
	assert.Equal(t, []string{one}, list.Items[0].Seen)
	assert.Zero(t, c.Count(`SELECT count(*) FROM (SELECT z::text FROM dns_zones z UNION SELECT encode(value, 'escape') FROM credentials UNION SELECT a::text FROM audit a) t(row) WHERE strpos(row, $1) > 0`, token))
	for _, m := range c.Mains {
		log, err := os.ReadFile(m.Log)
		require.NoError(t, err)
		assert.NotContains(t, string(log), token)
	}

	c.MustRegent("dns", "release", "app.example.test", "A", "--yes")
	c.MustRegent("dns", "remove", "example.test")
	assert.Zero(t, c.Count(`SELECT count(*) FROM credentials`))
	assert.Len(t, sim.Entries("example.test"), 3)
}
