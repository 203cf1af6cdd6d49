package authority_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/ops/regenttest"
)

func TestABusyDatabaseIsNotStormedWithConnections(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	defer running.Wait()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var opening atomic.Int32
	running.Go(func() {
		for conn, err := busy.Accept(); err == nil; conn, err = busy.Accept() {
			defer conn.Close()
			opening.Add(1)
		}
	})

	db, err := authority.Open("postgres://regent@" + busy.Addr().String() + "/regent?sslmode=disable&connect_timeout=600")
	require.NoError(t, err)
	defer db.Close()
	defer busy.Close() // first, since closing a pool waits for its attempts
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 16 {
		running.Go(func() { _, _ = authority.Value[int](ctx, db, `SELECT 1`) })
	}
	const allowed = 3 + 2 // for requests, and for the keeper
	regenttest.Await(t, "the first are opening", func() bool { return opening.Load() >= allowed })
	assert.Never(t, func() bool { return opening.Load() > allowed }, 300*time.Millisecond, 10*time.Millisecond)
}
