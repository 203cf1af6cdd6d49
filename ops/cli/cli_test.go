package cli

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func TestEveryCommandHasAnExample(t *testing.T) {
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if !cmd.HasSubCommands() && !cmd.Hidden {
			assert.Contains(t, cmd.Example, "regent ", cmd.CommandPath())
		}
		for _, verb := range cmd.Commands() {
			walk(verb)
		}
	}
	walk((&app{}).root())
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]struct {
		code int
		says string
	}{
		"--help":                          {0, "regent run"},
		"completion bash":                 {0, "complete "},
		"version --json":                  {0, `"go": "go1.`},
		"cluster":                         {2, "Available Commands"},
		"clustr":                          {2, "did you mean cluster"},
		"cluster status now":              {2, `unexpected argument "now"`},
		"cluster remove":                  {2, "MAIN is missing"},
		"run":                             {2, "COMMAND is missing"},
		"run --machin x true":             {2, "did you mean --machine?"},
		"main":                            {2, "--data-dir is missing"},
		"main --data-dir d --listen 7400": {2, "HOST:PORT"},
		"main --data-dir d --join=":       {2, "--join is empty"},
		"cluster status":                  {1, "REGENT_URL is not set"},
		"broker --data-dir d":             {1, "not enrolled"},
	} {
		cmd := exec.Command(regenttest.Binary(t), strings.Fields(line)...)
		cmd.Dir = t.TempDir()
		cmd.Env = []string{"HOME=" + cmd.Dir, "GORACE=atexit_sleep_ms=0"}
		result := regenttest.Run(t, cmd)
		assert.Equal(t, want.code, result.Code, line)
		assert.Contains(t, result.Stdout+result.Stderr, want.says, line)
	}
}

func TestADayAtTheCommandLine(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1})
	c.MustRegent("project", "create", "Web")
	assert.Equal(t, regenttest.Result{Code: 3, Stdout: "hello\n-l\n"},
		c.Regent("run", "-p", "web", "-e", "WORD=hello", "sh", "-c", `printf '%s\n' "$WORD" "$1"; exit 3`, "sh", "-l"))
	assert.Contains(t, c.Regent("run", "no-such-program").Stderr, "no-such-program")

	id := c.MustRegent("session", "create", "--", "sh", "-c", "echo waiting; exec sleep 600", "\x1b[2J")
	regenttest.Await(t, "it prints", func() bool { return c.MustRegent("session", "output", id) == "waiting" })
	c.AwaitSession(id, "running")
	list := c.MustRegent("session", "list", "--state", "Running")
	assert.Contains(t, list, id)
	assert.Len(t, strings.Split(list, "\n"), 2)
	assert.NotContains(t, list, "\x1b")
	assert.Contains(t, c.MustRegent("__complete", "session", "stop", ""), id)
	c.Tamper(`INSERT INTO projects SELECT 'p' || n, now() FROM generate_series(1, 300) n`)
	assert.Regexp(t, "^web\n:", c.MustRegent("__complete", "project", "show", "w"), "a name beyond the first page")

	c.MustRegent("session", "stop", id)
	c.AwaitSession(id, "exited")
	assert.Contains(t, c.MustRegent("session", "show", id), "exited (143)")
	assert.Contains(t, c.MustRegent("session", "show", id, "--json"), `"exit_code": 143`)
}

func TestPlainLinesJoinsACRLFThatIsSplit(t *testing.T) {
	var out bytes.Buffer
	plain := &plainLines{w: &out}
	for _, chunk := range []string{"a\r", "\nb\r", "c\r\r\n", "d\r"} {
		_, err := plain.Write([]byte(chunk))
		require.NoError(t, err)
	}
	require.NoError(t, plain.flush())
	assert.Equal(t, "a\nb\rc\r\nd\r", out.String())
}
