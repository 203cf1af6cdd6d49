package vault_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

// typed runs a command at a terminal, and returns what that showed.
func typed(t *testing.T, c *regenttest.Cluster, keys string, args ...string) string {
	t.Helper()
	cmd := c.Command(t.Context(), args...)
	terminal, err := pty.Start(cmd)
	require.NoError(t, err)
	defer terminal.Close()
	_, err = terminal.Read(make([]byte, 1)) // the prompt
	require.NoError(t, err)
	_, err = io.WriteString(terminal, keys)
	require.NoError(t, err)
	shown, _ := io.ReadAll(terminal) // ends in EIO
	require.NoError(t, cmd.Wait(), "%s", shown)
	return string(shown)
}

func TestACanaryReachesItsSessionAndNowhereElse(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1})
	canary := "canary" + api.NewID()
	seen := map[string]string{}
	c.MustRegent("project", "create", "web")
	c.MustRegent("project", "create", "other")
	create := regenttest.Request{Method: http.MethodPost, Path: client.Path("secrets"), Body: `{"name":"token","value":"` + canary + `"}`, Token: c.Token, Key: "k"}
	seen["the reply"] = c.Send(c.Leader(), create).Body
	seen["its replay"] = c.Send(c.Leader(), create).Body
	create.Key = ""
	seen["a refusal"] = c.Send(c.Leader(), create).Body
	c.MustRegent("secret", "grant", "token", "web")
	seen["the prompt"] = typed(t, c, "first\r"+canary+"x\x7f!\rlast\r", "secret", "set", "pasted", "--project", "web")
	seen["the import"] = piped(t, c, "FILED='"+canary+"$'\r\n", "secret", "import", "-", "--project", "web").Stdout
	require.Zero(t, piped(t, c, "\uFEFF"+canary+"?\r\n", "secret", "set", "piped", "--project", "web").Code)
	c.MustRegent("secret", "rotate-key")

	start := func(project api.Name, command ...string) string {
		return regenttest.Post[sessions.Session](c, client.Path("sessions"), sessions.New{Project: project, Command: command}).ID
	}
	// dd cuts the value into writes of one byte, and tr shows that it arrived whole.
	id := start("web", "sh", "-c", `printf '%s\n' "$TOKEN" | dd bs=1 2>/dev/null; echo "<$PASTED>"
		printf '%s|' "$TOKEN" "$PASTED" "$FILED" "$PIPED" | tr a-z A-Z; printf ready; read -r line`)
	var output string
	regenttest.Await(t, "the session has printed", func() bool {
		output = c.MustRegent("session", "output", id)
		return strings.HasSuffix(output, "ready")
	})
	require.Equal(t, "[redacted]\n<[redacted]>\n"+strings.ToUpper(canary+"|first\n"+canary+"!\nlast|"+canary+"$|"+canary+"?|")+"ready", strings.ReplaceAll(output, "\r", ""))
	require.Equal(t, "unset", c.MustRegent("run", "--project", "other", "--", "sh", "-c", "echo ${TOKEN-unset}"))
	// An error can quote a variable too.
	require.Zero(t, piped(t, c, "/"+canary, "secret", "set", "path", "--project", "other").Code)
	require.Contains(t, c.AwaitSession(start("other", "missing"), "failed").Error, "[redacted]")

	for _, path := range []string{"secrets", "secrets/token", "sessions", "sessions/" + id, "key-rotations", "audit/export"} {
		reply := c.Send(c.Leader(), regenttest.Request{Path: "/api/v1/" + path, Token: c.Token})
		require.Equal(t, http.StatusOK, reply.Status)
		seen[path] = reply.Body
	}
	require.NotContains(t, seen["audit/export"], "printf")
	for _, command := range []string{"show-options -s", "show-options -g", "show-environment -g", "show-environment -t " + id, "list-panes -a -F #{pane_start_command}", "capture-pane -p -J -t " + id} {
		tmux := exec.Command("tmux", strings.Fields("-S tmux.sock "+command)...)
		tmux.Dir = c.Brokers[0].Dir
		result := regenttest.Run(t, tmux)
		require.Zero(t, result.Code, "%s: %s", command, result.Stderr)
		seen["tmux "+command] = result.Stdout
	}
	processes, err := process.Processes()
	require.NoError(t, err)
	for _, p := range processes {
		line, _ := p.Cmdline() // it may have ended
		seen["the process list"] += line
	}
	require.Contains(t, seen["the process list"], "dd bs=1")
	require.NoError(t, filepath.WalkDir(c.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Type().IsRegular() { // logs, Raft, the broker's journal and the output
			data, _ := os.ReadFile(path)
			seen[path] = string(data)
		}
		return nil
	}))
	require.Contains(t, seen, c.Leader().Log)
	for _, table := range postgrestest.Value[[]string](t, c.DB, `SELECT array_agg(tablename) FROM pg_tables WHERE schemaname = current_schema()`) {
		var dump bytes.Buffer
		_, err := c.DB.PgConn().CopyTo(t.Context(), &dump, `COPY `+table+` TO STDOUT`)
		require.NoError(t, err)
		seen["table "+table] = dump.String()
	}
	require.Contains(t, seen["table secrets"], "TOKEN")

	for place, text := range seen {
		for _, form := range []string{canary, hex.EncodeToString([]byte(canary)), base64.StdEncoding.EncodeToString([]byte(canary[:21]))} {
			assert.Zero(t, strings.Count(text, form), "the canary is in %s", place)
		}
	}

	// A value copied to another row fails the launch, and holds up no other.
	tamper(t, c, `UPDATE secrets SET value = (SELECT value FROM secrets WHERE id = 'token') WHERE id = 'path'`)
	require.Contains(t, c.AwaitSession(start("other", "true"), "failed").Error, "secret path does not open")
	c.AwaitSession(start("web", "true"), "exited")
}
