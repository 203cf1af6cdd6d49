package demo_test

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/demo"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func TestTheDemo(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's a demo")
	p := &rig.Process{Name: "demo", Log: dir + ".log", Argv: []string{regenttest.Binary(t), "demo", "--dir", dir, "--base-port", strconv.Itoa(regenttest.Ports(t))}}
	t.Cleanup(p.Stop)
	awaitManifestUnlike := func(before demo.Manifest) (m demo.Manifest) {
		regenttest.Await(t, "demo.json is written", func() bool {
			require.NoError(t, p.Failure())
			data, err := os.ReadFile(filepath.Join(dir, "demo.json"))
			return err == nil && assert.NoError(t, json.Unmarshal(data, &m)) && !slices.Equal(m.Mains, before.Mains)
		})
		return m
	}
	shell := func(script string) regenttest.Result {
		return regenttest.Run(t, exec.Command("sh", "-c", `. "$0/env" && `+script, dir))
	}

	require.NoError(t, p.Start())
	first := awaitManifestUnlike(demo.Manifest{})
	require.Len(t, first.Mains, 3)
	assert.Contains(t, regenttest.Run(t, exec.Command(p.Argv[0], p.Argv[1:]...)).Stderr, "a demo is running")

	result := shell(`kill_leader && regent project create kept && regent run --machine local -- sh -c 'exit 7'`)
	assert.Equal(t, 7, result.Code, result.Stderr)
	assert.Contains(t, shell(`REGENT_URL=`+first.Dashboard+` regent project create through-the-door`).Stdout, "Created")
	assert.True(t, strings.HasPrefix(first.SetupURL, first.Dashboard+"/setup?"), first.SetupURL)
	restarted := awaitManifestUnlike(first)
	assert.Equal(t, 2, postgrestest.Value[int](t, postgrestest.Connect(t, first.DatabaseURL), `SELECT count(*) FROM projects`))

	// A site is published with no network, and trusted with the demo's own file.
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	defer site.Close()
	publish := func(m demo.Manifest, hostname string) {
		result := shell("regent publish " + hostname + " --machine local --port " + strconv.Itoa(site.Listener.Addr().(*net.TCPAddr).Port))
		require.Zero(t, result.Code, result.Stderr)
		trust, err := client.Trust(m.SiteCAFile)
		require.NoError(t, err)
		trust.ServerName = hostname
		request, _ := http.NewRequest(http.MethodGet, "https://"+m.Mains[1].Edge, nil)
		request.Host = hostname
		regenttest.Await(t, "an edge serves "+hostname, func() bool {
			reply, err := (&http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}).RoundTrip(request)
			return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusTeapot
		})
	}
	publish(first, "app.example.test")

	// Stopping ends all that it started, down to a session's command.
	require.Zero(t, shell(`regent run --detach --dir "$0" -- sh -c 'touch started; exec sleep 600'`).Code)
	regenttest.Await(t, "the session runs", func() bool { return shell(`test -e "$0/started"`).Code == 0 })
	require.NotEmpty(t, processesIn(t, dir))
	p.Stop()
	regenttest.Await(t, "no process is left", func() bool { return len(processesIn(t, dir)) == 0 })

	require.NoError(t, p.Start())
	assert.Equal(t, first.Token, awaitManifestUnlike(restarted).Token)
	assert.Contains(t, shell(`regent project list`).Stdout, "kept")
	publish(first, "next.example.test") // under the earlier run's certificate
}

// processesIn lists those that work in dir or name it.
func processesIn(t *testing.T, dir string) (found []string) {
	all, err := process.Processes()
	require.NoError(t, err)
	for _, p := range all {
		line, _ := p.Cmdline()
		if cwd, _ := p.Cwd(); strings.Contains(line+cwd, dir) {
			found = append(found, line)
		}
	}
	return found
}
