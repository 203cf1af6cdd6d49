package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/server"
)

// settled returns the settings that a main would run with.
func settled(t *testing.T, file string, args ...string) (got server.Config, _ error) {
	path := filepath.Join(t.TempDir(), "main.toml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	a := &app{stdout: io.Discard, stderr: io.Discard}
	root := a.root()
	runs, _, _ := root.Find([]string{"main"})
	root.RemoveCommand(runs)
	root.AddCommand(a.mainWith(func(_ context.Context, config server.Config) error {
		got, got.Log = config, nil
		return nil
	}))
	root.SetArgs(append([]string{"main", "--config", path}, args...))
	err := root.Execute()
	return got, err
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	t.Setenv("REGENT_LISTEN", " variable:1 ")
	t.Setenv("REGENT_NAME", "variable")
	t.Setenv("REGENT_EDGE_PROXY", "10.0.0.1,10.0.0.2")
	t.Setenv("REGENT_EDGE", "")
	got, err := settled(t, `data-dir = "file"
name = "file"
listen = "file:1"
edge = ":443"
edge-proxy = ["10.0.0.9"]
edge-address = ["192.0.2.1", "2001:db8::1"]`, "--name", "flag")
	require.NoError(t, err)
	assert.Equal(t, []string{"flag", "variable:1", "file", ":443"}, []string{string(got.Name), got.Listen, got.DataDir, got.Publishing.Edge})
	assert.Equal(t, []string{"10.0.0.1", "10.0.0.2"}, got.Publishing.EdgeProxies)
	assert.Equal(t, []string{"192.0.2.1", "2001:db8::1"}, got.Publishing.EdgeAddresses)
}

func TestADaemonsJSONIsNotThatOfOtherCommands(t *testing.T) {
	t.Setenv("REGENT_JSON", "true")
	for line, want := range map[string]bool{"main": true, "broker": true, "token reset": false, "broker fingerprint": false} {
		a := &app{}
		cmd, _, _ := a.root().Find(strings.Fields(line))
		require.NoError(t, cmd.ParseFlags(nil))
		require.NoError(t, settle(cmd, ""))
		assert.Equal(t, want, a.json, line)
	}
}

func TestATildeIsNotTakenForAFoldersName(t *testing.T) {
	_, err := settled(t, `data-dir = "~/regent"`)
	assert.ErrorContains(t, err, "only a shell expands")
}

func TestAConfigFileIsTakenAsSaved(t *testing.T) {
	const clean = "data-dir = \"d\"\ndatabase-url = \"postgres://db/regent\"\n"
	want, err := settled(t, clean)
	require.NoError(t, err)
	require.Equal(t, "postgres://db/regent", want.DatabaseURL)
	for _, saved := range []string{
		"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "\n# a note\n\n  " + strings.TrimSpace(clean),
		"DATA_DIR=' d '\nDatabase-URL\t= \"postgres://db/regent\"  \n",
	} {
		got, err := settled(t, saved)
		require.NoError(t, err, saved)
		assert.Equal(t, want, got, saved)
	}
}

func TestAWrongConfigFileSaysWhyAndQuotesNoValue(t *testing.T) {
	for file, says := range map[string]string{
		`databse-url = "hunter2"`:                   `unknown setting "databse-url"; did you mean database-url?`,
		`enroll = "hunter2"`:                        "there are acme-ca, ",
		"[main]\njoin = 'hunter2'":                  `unknown setting "main"`,
		"\njoin = hunter2":                          "line 2 is not TOML",
		"join = 'hunter2'\njoin = 'x'":              "line 2 is not TOML",
		"join = 'hunter2'\nJOIN = 'x'":              "join is set twice",
		"join = ['hunter2', 'x']":                   "join takes one value",
		"join = {a = 'hunter2'}":                    "join must be text",
		"join = ' '":                                "join is empty",
		"edge-proxy = []":                           "edge-proxy is empty",
		"verbose = 'often'":                         "main.toml: verbose: ",
		"# " + strings.Repeat("hunter2", maxConfig): "at most 64 KiB",
	} {
		_, err := settled(t, file, "--data-dir", "d")
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
