package hook_test

import (
	"go/build"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/agent/hook"
)

func TestAHookNeverBreaksItsAgent(t *testing.T) {
	stuck := t.TempDir()
	t.Chdir(stuck)
	listener, err := net.Listen("unix", hook.Socket) // which accepts nobody
	require.NoError(t, err)
	defer listener.Close()
	self, err := os.Executable() // any program that has the package is the hook
	require.NoError(t, err)
	for name, c := range map[string]struct{ folder, input string }{
		"outside a session":  {"", "{}"},
		"after its attempt":  {t.TempDir(), "{}"},
		"its runner is deaf": {stuck, "{}"},
		"too much input":     {stuck, strings.Repeat("x", 2*hook.MaxInput)},
	} {
		cmd := exec.CommandContext(t.Context(), self, "hook")
		cmd.Env, cmd.Stdin = []string{hook.Variable + "=" + c.folder, "GORACE=atexit_sleep_ms=0"}, strings.NewReader(c.input)
		printed, err := cmd.CombinedOutput()
		assert.NoError(t, err, name)
		assert.Empty(t, printed, name)
	}
}

func TestItIsInitialisedAsEarlyAsPackageOS(t *testing.T) {
	own, err := build.ImportDir(".", 0)
	require.NoError(t, err)
	assert.Subset(t, []string{"errors", "io", "os", "syscall"}, own.Imports)
}
