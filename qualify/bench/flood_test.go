package bench

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
)

// BenchmarkSiteFlood types in a terminal while the leader's edge is flooded, with
// the site on the terminal's own machine.
func BenchmarkSiteFlood(b *testing.B) {
	const (
		hostname                            = "app." + regenttest.Zone
		silent, newcomers, readers, stalled = 2000, 32, 4, 64
		starved                             = 200 * time.Millisecond // a delay that a typist notices
	)
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for chunk := make([]byte, 32<<10); r.URL.Path == "/endless" && r.Context().Err() == nil; {
			_, _ = w.Write(chunk)
		}
	}))
	b.Cleanup(endless.Close)
	p := regenttest.StartPublisher(b, regenttest.Options{Mains: 3, Brokers: 1}, 0)
	p.Publish(hostname, endless.Listener.Addr().(*net.TCPAddr).Port)
	p.AwaitSite(hostname, sites.Live)
	leader, epoch := p.Leader(), p.Status().Epoch

	ctx, stop := context.WithTimeout(b.Context(), 2*time.Minute)
	var flooding sync.WaitGroup
	defer flooding.Wait()
	defer stop()
	var served atomic.Int64
	visit := func(clients int, path string, read func(io.Reader)) {
		visitor := p.Visitor(leader)
		for range clients {
			flooding.Go(func() {
				for ctx.Err() == nil {
					request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+hostname+path, nil)
					request.Close = true // so that each costs a handshake
					if reply, err := visitor.Do(request); err == nil {
						served.Add(1)
						read(reply.Body)
						reply.Body.Close()
					}
				}
			})
		}
	}
	for range silent {
		conn, err := net.Dial("tcp", p.Edges[leader])
		require.NoError(b, err)
		defer conn.Close()
	}
	drain := func(body io.Reader) { _, _ = io.Copy(io.Discard, body) }
	visit(stalled, "/endless", func(io.Reader) { <-ctx.Done() })
	visit(readers, "/endless", drain)
	visit(newcomers, "/", drain)
	regenttest.Await(b, "the flood is under way", func() bool { return served.Load() > 500 })

	began, before := time.Now(), served.Load()
	keys := attachTo(b, p.Cluster).echo(b, quiet)
	fmt.Printf("meanwhile the edge took %.0f new connections a second, for %.0f s\n", float64(served.Load()-before)/time.Since(began).Seconds(), time.Since(began).Seconds())
	atMost(b, "keystroke beside a flooded edge: 99th percentile / 200 ms", keys[keystrokes*99/100], starved, 1)
	require.Equal(b, epoch, p.Status().Epoch, "the flood caused an election")
}
