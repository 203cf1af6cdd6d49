package cluster_test

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/regenttest"
)

// The test plays main b at the wire: far away, and with a pulse that is held up
// after its first beat, as behind a lost packet.
func TestADistantMainIsHeardWhileItsPulseIsHeldUp(t *testing.T) {
	t.Parallel()
	ns := regenttest.StartNodes(t, 2, regenttest.Lead)
	a, b := ns.All[0], ns.All[1]
	b.Stop()
	config, err := cluster.QuarantineTLS(b.Dir, "127.0.0.1")
	require.NoError(t, err)
	config.NextProtos = []string{"regent-pulse/1", "regent-tick/1", "regent-raft/1"}
	listener, err := tls.Listen("tcp", b.Address, config)
	require.NoError(t, err)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	defer a.Stop()

	var beaten atomic.Pointer[time.Time]
	serve := func(conn net.Conn) {
		defer conn.Close()
		_ = conn.(*tls.Conn).Handshake()
		switch conn.(*tls.Conn).ConnectionState().NegotiatedProtocol {
		case "regent-pulse/1":
			time.Sleep(100 * time.Millisecond) // the distance
			beaten.Store(new(time.Now()))
			_ = json.NewEncoder(conn).Encode(struct{}{})
		case "regent-tick/1":
			for _, err := conn.Write([]byte{0}); err == nil; _, err = conn.Write([]byte{0}) {
				time.Sleep(50 * time.Millisecond)
			}
		}
		_, _ = io.Copy(io.Discard, conn)
	}
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { serve(conn) })
		}
	})
	regenttest.Await(t, "a hears b long after its last beat", func() bool {
		now := time.Now()
		heard := strings.Contains(a.Status().Mains[1].Problem, "caught up") // and not that it is silent
		last := beaten.Load()
		return heard && last != nil && now.Sub(*last) > 1300*time.Millisecond
	})
}
