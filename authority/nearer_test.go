package authority_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

func TestALeaderFarFromTheDatabaseGivesWay(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	network := rig.NewNetwork()
	t.Cleanup(network.Close)
	database, err := url.Parse(w.url)
	require.NoError(t, err)
	relay := regenttest.Loopback(regenttest.Ports(t))
	_, err = network.Relay(relay, database.Host, nil)
	require.NoError(t, err)
	w.urlOf = func(n *regenttest.Node) string {
		if n.Name == "a" {
			return strings.Replace(w.url, database.Host, relay, 1)
		}
		return w.url
	}
	far := w.start(3).All[0]
	w.passTo(far)
	w.term()

	network.Delay(130*time.Millisecond, rig.Flow{}) // each way, which fails neither mark nor probe
	w.Leader(far)
}
