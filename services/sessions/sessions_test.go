package sessions_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func TestRunAndStop(t *testing.T) {
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1})
	require.Equal(t, "it works", c.MustRegent("run", "--env", "WORD=works", "--", "sh", "-c", "echo it $WORD"))
	id := c.Launch("sleep", "600").ID
	c.AwaitSession(id, "running")
	c.MustRegent("session", "stop", id)
	require.EqualValues(t, 143, *c.AwaitSession(id, "exited").ExitCode)
}
