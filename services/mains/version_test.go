package mains_test

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/mains"
)

// A later release is played at the wire, since there is none yet.
func TestALaterReleaseIsMetHalfWayOrToldWhatToUpgrade(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 2})
	a, b := c.Mains[0], c.Mains[1]
	later := cluster.Versions{Release: "v9.0.0", Oldest: 2, Newest: 3}
	const words = "it speaks peer protocols 2 to 3 (regent v9.0.0), and this main peer protocol 1"

	// A broker.
	machine := c.Simulate("laptop")
	offer := func(versions ...string) (chosen, refusal string) {
		dialer := websocket.Dialer{TLSClientConfig: machine.TLS, Subprotocols: versions}
		regenttest.Await(t, "a knows the machine", func() bool {
			ws, reply, err := dialer.DialContext(t.Context(), "wss://"+a.Listen+link.Path, nil)
			require.NotNil(t, reply, err)
			defer reply.Body.Close()
			body, _ := io.ReadAll(reply.Body)
			if refusal = string(body); err == nil {
				chosen = ws.Subprotocol()
				ws.Close()
			}
			return reply.StatusCode != http.StatusUnauthorized
		})
		return chosen, refusal
	}
	shown := func() string {
		return c.Send(a, regenttest.Request{Path: client.Path("machines"), Token: c.Token}).Body
	}
	_, refusal := offer("regent-link.0")
	assert.Contains(t, refusal, "upgrade the broker")
	_, refusal = offer("regent-link.3", "regent-link.2")
	const why = "the broker speaks link protocol 3, and main a speaks 1; upgrade the main"
	assert.Contains(t, refusal, why)
	assert.Contains(t, c.MustRegent("machine", "list"), why)
	awaitLog(t, &a.Process, why)
	chosen, _ := offer("regent-link.2", "regent-link.1")
	assert.Equal(t, "regent-link.1", chosen)
	assert.NotContains(t, shown(), "upgrade")

	// A main that asks to join.
	token, err := identity.ParseToken(c.MustRegent("cluster", "invite"), cluster.RoleMain)
	require.NoError(t, err)
	_, request := regenttest.NewKey(t)
	_, err = client.Post[cluster.Admission](t.Context(), c.Client, client.Path("cluster", "mains"),
		mains.Join{Claim: identity.Claim{Secret: token.Secret, Request: request}, Address: c.NextAddress(), Versions: later})
	assert.ErrorContains(t, err, words)

	// A main that calls.
	asB, _, err := cluster.HostAccess(b.Dir)
	require.NoError(t, err)
	call := func(protos ...string) *tls.Conn {
		asB.NextProtos = protos
		conn, err := tls.Dial("tcp", a.Listen, asB.Clone())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	assert.Equal(t, "regent-raft/1", call("regent-raft/2", "regent-raft/1", "regent-versions").ConnectionState().NegotiatedProtocol)
	var told cluster.Versions
	require.NoError(t, json.NewDecoder(call("regent-raft/3", "regent-raft/2", "regent-versions")).Decode(&told))
	assert.Equal(t, cluster.Versions{Release: c.Status().Mains[0].Version, Oldest: 1, Newest: 1}, told)

	// A main that is called.
	b.Kill()
	port, err := cluster.QuarantineTLS(b.Dir, "127.0.0.1")
	require.NoError(t, err)
	port.NextProtos = []string{"regent-pulse/3", "regent-pulse/2", "regent-versions"}
	listener, err := tls.Listen("tcp", b.Listen, port)
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = json.NewEncoder(conn).Encode(later)
			conn.Close()
		}
	}()
	awaitLog(t, &a.Process, words)
	regenttest.Await(t, "status says so too", func() bool {
		return strings.Contains(c.Send(a, regenttest.Request{Path: client.Path("cluster"), Token: c.Token}).Body, "main b: "+words)
	})
}
