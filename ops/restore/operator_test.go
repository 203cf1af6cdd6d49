package restore_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// operator follows the runbook, with its variables.
type operator struct {
	t   *testing.T
	env map[string]string
}

func (o operator) environment() []string {
	env := []string{"PATH=" + filepath.Dir(regenttest.Binary(o.t)) + ":" + os.Getenv("PATH"), "HOME=" + o.t.TempDir(), "GORACE=atexit_sleep_ms=0"}
	for name, value := range o.env {
		env = append(env, name+"="+value)
	}
	return env
}

// step returns the commands under a heading of the runbook.
func (o operator) step(heading string) string {
	page, err := os.ReadFile("../../docs/recovery.md")
	require.NoError(o.t, err)
	_, section, _ := strings.Cut(string(page), "## "+heading+"\n")
	_, block, found := strings.Cut(section, "```sh\n")
	require.True(o.t, found, heading)
	commands, _, _ := strings.Cut(block, "```")
	return commands
}

func (o operator) try(script string) regenttest.Result {
	cmd := exec.CommandContext(o.t.Context(), "sh", "-ec", script)
	cmd.Env, cmd.Stdin = o.environment(), strings.NewReader("yes\n")
	return regenttest.Run(o.t, cmd)
}

func (o operator) run(script string) string {
	o.t.Helper()
	result := o.try(script)
	require.Zero(o.t, result.Code, "%s\n%s", script, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}

func (o operator) follow(heading string) string {
	o.t.Helper()
	return o.run(o.step(heading))
}

func (o operator) refused(script, why string) {
	o.t.Helper()
	result := o.try(script)
	require.Equal(o.t, 1, result.Code, "%s\n%s", script, result.Stderr)
	require.Contains(o.t, result.Stderr, why)
}

func (o operator) await(script, text string) {
	o.t.Helper()
	regenttest.Await(o.t, script+" prints "+text, func() bool {
		result := o.try(script)
		return strings.Contains(result.Stdout+result.Stderr, text)
	})
}

// start runs a daemon until the test ends.
func (o operator) start(command string) *rig.Process {
	p := &rig.Process{Argv: []string{"sh", "-c", "exec " + command}, Env: o.environment(), Log: filepath.Join(o.t.TempDir(), "log")}
	require.NoError(o.t, p.Start())
	o.t.Cleanup(func() {
		p.Stop()
		if log, _ := os.ReadFile(p.Log); o.t.Failed() || strings.Contains(string(log), "DATA RACE") {
			o.t.Errorf("%s logged:\n%s", command, log)
		}
	})
	return p
}

// repoint brings a machine back.
func (o operator) repoint(b *rig.Broker, token string) {
	b.Stop()
	o.env["BROKER"], o.env["TOKEN"] = b.Dir, token
	o.follow("Bring the machines back")
	require.NoError(o.t, b.Start())
}

// operate returns an operator who is the cluster's owner, and has a kit's name.
func operate(t *testing.T, c *regenttest.Cluster) operator {
	o := operator{t, map[string]string{"KIT": filepath.Join(t.TempDir(), "kit"), "TARGET": filepath.Join(t.TempDir(), "backups")}}
	for _, variable := range c.Env() {
		name, value, _ := strings.Cut(variable, "=")
		o.env[name] = value
	}
	return o
}

// fresh sets out a new folder and an empty shared database.
func (o operator) fresh() *pgx.Conn {
	o.env["DIR"], o.env["REGENT_DATABASE_URL"] = filepath.Join(o.t.TempDir(), "main"), postgrestest.URL(o.t)
	return postgrestest.Connect(o.t, o.env["REGENT_DATABASE_URL"])
}

// dump returns every row of every table, as text.
func dump(t *testing.T, db *pgx.Conn) map[string][]string {
	rows := map[string][]string{}
	for _, table := range postgrestest.Value[[]string](t, db, `SELECT ARRAY(SELECT tablename::text FROM pg_tables WHERE schemaname = 'public')`) {
		rows[table] = postgrestest.Value[[]string](t, db, `SELECT ARRAY(SELECT t::text FROM `+table+` t ORDER BY 1)`)
	}
	return rows
}

func lastLine(text string) string { return text[strings.LastIndex(text, "\n")+1:] }
