package sessions_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

func TestLaunching(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	top, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	root := filepath.Join(top, "work")
	for _, dir := range []string{"work/web", "work2", "private/inner"} {
		require.NoError(t, os.MkdirAll(filepath.Join(top, dir), 0o755))
	}
	require.NoError(t, os.Symlink("work", filepath.Join(top, "alias")))
	require.NoError(t, os.Symlink("../private/inner", filepath.Join(root, "out")))
	broker := c.NewBroker("m1")
	broker.Argv = append(broker.Argv, "--root", filepath.Join(top, "alias"))
	broker.Env = []string{"HOME=" + root, "CLOUD_TOKEN=canary-of-the-broker"}
	require.NoError(t, c.StartBroker(t.Context(), broker))

	refusedPaths(t, c, top)
	require.Equal(t, root+"/web", c.MustRegent("run", "--dir", "~/web", "pwd"))
	require.Equal(t, root, c.MustRegent("run", "--dir", top+"/alias/web/..", "pwd"))

	env := c.MustRegent("run", "--env", "MINE=yes", "env")
	require.Contains(t, env, "MINE=yes")
	for _, secret := range []string{"canary", "REGENT_ENROLL", "TMUX", broker.Dir} {
		require.NotContains(t, env, secret)
	}
	handed := c.MustRegent("run", "--", "sh", "-c", `ls -l /proc/$$/fd/; cat /proc/$PPID/environ | tr '\0' '\n' | grep -c canary; true`)
	require.NotContains(t, handed, broker.Dir)
	require.NotContains(t, handed, "socket")
	require.True(t, strings.HasSuffix(handed, "\n0"), handed)

	texts := []string{"select 1;", ";", `\;`, "kill-server", "#{pid}", "#(touch ran)", "-t", "$HOME", "{", "~", "a\tb", ""}
	require.Equal(t, "<"+strings.Join(texts, "><")+">", c.MustRegent(append([]string{"run", "--", "printf", "<%s>"}, texts...)...))
	odd := filepath.Join(root, "#{pid} x;")
	require.NoError(t, os.Mkdir(odd, 0o755))
	require.Equal(t, odd+" #S;", c.MustRegent("run", "--dir", odd, "--env", "X=#S;", "sh", "-c", `echo "$PWD" "$X"`))

	roles(t, c)
	separateAccount(t, c)

	c.MustRegent("machine", "label", "m1", "os=linux", "gpu=yes")
	require.Equal(t, root, c.MustRegent("run", "--label", "OS=Linux", "--label", "gpu=yes", "pwd"))
	require.Contains(t, c.Regent("run", "--label", "gpu=no", "--label", "os=linux", "pwd").Stderr, "has the labels gpu=no,os=linux")
}

func refusedPaths(t *testing.T, c *regenttest.Cluster, top string) {
	root := top + "/work"
	require.NoError(t, os.WriteFile(root+"/notes", nil, 0o644))
	require.NoError(t, os.WriteFile(root+"/dos", []byte("#!/bin/sh\r\ntrue\r\n"), 0o755))
	for _, wrong := range []struct{ dir, program, want string }{
		{"missing", "true", "the folder " + root + "/missing: no such file"},
		{"notes", "true", root + "/notes: not a directory"},
		{top + "/work2", "true", top + "/work2 is outside the roots that this machine allows: " + root},
		{"web/../..", "true", "which is " + top + ", is outside"},
		{"out", "true", "which is " + top + "/private/inner, is outside"},
		{"out/..", "true", "which is " + top + "/private, is outside"},
		{"", "no-such-program", "cannot run no-such-program: no executable of that name is in PATH"},
		{"", "./absent", "cannot run " + root + "/absent: no such file"},
		{"", "./notes", "cannot run " + root + "/notes: permission denied"},
		{"", "./web", "cannot run " + root + "/web: is a directory"},
		{"", "./dos", "cannot run " + root + "/dos: the interpreter"},
	} {
		id := create(c, sessions.New{Dir: wrong.dir, Command: []string{wrong.program}, Restart: sessions.Always}).ID
		require.Contains(t, c.AwaitSession(id, "failed").Error, wrong.want)
	}
	require.NoDirExists(t, root+"/missing")
}

func roles(t *testing.T, c *regenttest.Cluster) {
	ann, bob, vic := c.NewPerson("ann", api.Operator), c.NewPerson("bob", api.Operator), c.NewPerson("vic", api.Viewer)
	c.MustRegent("project", "create", "web")
	c.MustRegent("project", "create", "payroll")
	c.Grant(ann, []api.Name{"web"}, []api.Name{"m1"})
	send := func(p regenttest.Person, method, path, body string) regenttest.Reply {
		return c.Send(c.Leader(), regenttest.Request{Method: method, Path: client.Path("sessions") + path, Body: body, Token: p.Token})
	}
	start := func(p regenttest.Person, project string) regenttest.Reply {
		return send(p, http.MethodPost, "", fmt.Sprintf(`{"machine": "m1", "project": %q, "command": ["sleep", "600"], "restart": "always"}`, project))
	}
	require.Equal(t, []int{403, 403, 403}, []int{start(ann, "payroll").Status, start(bob, "").Status, start(vic, "").Status})
	var hers sessions.Session
	require.NoError(t, json.Unmarshal([]byte(start(ann, "web").Body), &hers))
	require.EqualValues(t, "ann", c.AwaitSession(hers.ID, "running").Person)

	// answers is what a person gets for: list, show, output, archive.
	answers := func(p regenttest.Person) []any {
		return []any{
			strings.Contains(send(p, "", "", "").Body, hers.ID), send(p, "", "/"+hers.ID, "").Status,
			send(p, "", "/"+hers.ID+"/output", "").Status, send(p, http.MethodPost, "/"+hers.ID+"/archive", "").Status,
		}
	}
	stop := func(p regenttest.Person) int { return send(p, http.MethodPost, "/"+hers.ID+"/stop", "").Status }
	c.Grant(bob, []api.Name{"web"}, []api.Name{"m1"})
	require.Equal(t, []any{true, 200, 200, 409}, answers(ann))
	require.Equal(t, []any{true, 200, 200, 403, 403}, append(answers(vic), stop(vic)))
	require.Equal(t, []any{false, 404, 404, 404, 404}, append(answers(bob), stop(bob)))
	c.Grant(ann, nil, []api.Name{"m1"})
	require.Equal(t, []any{false, 404, 404, 404, 404}, append(answers(ann), stop(ann)))

	c.Remove(ann)
	require.Equal(t, sessions.Never, c.AwaitSession(hers.ID, "running").Restart)
	c.MustRegent("session", "stop", hers.ID)
	c.AwaitSession(hers.ID, "exited")
}

// separateAccount checks the separation as root, and the refusal as anyone else.
func separateAccount(t *testing.T, c *regenttest.Cluster) {
	broker := c.NewBroker("m2")
	broker.Argv = append(broker.Argv, "--user", "nobody")
	err := c.StartBroker(t.Context(), broker)
	if os.Geteuid() != 0 {
		require.ErrorContains(t, err, "only a broker that runs as root can")
		return
	}
	require.NoError(t, err)
	nobody, err := user.Lookup("nobody")
	require.NoError(t, err)
	out := c.MustRegent("run", "--machine", "m2", "--dir", "/", "--", "sh", "-c", `echo "$(id -u) $HOME" >/dev/stderr; cat "$0" "$1"; true`,
		filepath.Join(broker.Dir, "broker.db"), fmt.Sprintf("/proc/%d/environ", broker.PID()))
	require.Contains(t, out, nobody.Uid+" "+nobody.HomeDir)
	require.Equal(t, 2, strings.Count(out, "Permission denied"), out)
	require.Contains(t, c.Regent("run", "--machine", "m2", "--dir", broker.Dir, "true").Stderr, broker.Dir+" as user "+nobody.Uid+": permission denied")
}
