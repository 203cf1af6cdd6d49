package edge

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Requests in progress, WebSockets included.
	maxRequests, maxClientRequests = 8192, 512
	// A client is dropped when one read or write has waited this long for it.
	stallTimeout = time.Minute
	stallSweeps  = 6
	// A handshake costs under a millisecond, so a flood of them leaves most of a
	// core to Raft and terminals.
	handshakeRate, handshakeBurst = 1000, 200
	handshakeQueue                = 5 * time.Second
)

// quota bounds something in all, and for each client. It needs a lock.
type quota struct {
	inAll, each int
	proxies     []netip.Prefix
	used        int
	byClient    map[netip.Prefix]int
}

// client returns what an address counts as. One IPv6 client has a whole /64.
// Loopback and proxies, which stand for many, count only in all.
func (q *quota) client(ip netip.Addr) (_ netip.Prefix, limit int) {
	network, _ := ip.Prefix(min(ip.BitLen(), 64))
	if ip.IsLoopback() || within(q.proxies, ip) {
		return network, q.inAll
	}
	return network, q.each
}

func (q *quota) take(ip netip.Addr) *page {
	client, limit := q.client(ip)
	if q.used >= q.inAll {
		return &busyEdge
	} else if q.byClient[client] >= limit {
		return &busyClient
	}
	q.used++
	q.byClient[client]++
	return nil
}

func (q *quota) give(ip netip.Addr) {
	client, _ := q.client(ip)
	q.used--
	if q.byClient[client]--; q.byClient[client] == 0 {
		delete(q.byClient, client)
	}
}

// traffic is the requests in progress.
type traffic struct {
	mu    sync.Mutex
	quota quota
	open  map[*exchange]struct{}
}

func newTraffic(proxies []netip.Prefix) *traffic {
	return &traffic{open: map[*exchange]struct{}{}, quota: quota{inAll: maxRequests, each: maxClientRequests, proxies: proxies, byClient: map[netip.Prefix]int{}}}
}

func (t *traffic) begin(x *exchange) (refusal *page) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if refusal = t.quota.take(x.client); refusal == nil {
		t.open[x] = struct{}{}
	}
	return refusal
}

func (t *traffic) end(x *exchange) {
	x.mu.Lock()
	x.over = true
	x.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.quota.give(x.client)
	delete(t.open, x)
}

func (t *traffic) abort(unwanted func(*exchange) bool) {
	t.mu.Lock()
	open := slices.Collect(maps.Keys(t.open))
	t.mu.Unlock()
	for _, x := range open {
		if unwanted(x) {
			x.abort()
		}
	}
}

// dropStalled sweeps until ctx ends. A deadline on each read and write would do
// the same, at a cost to every request.
func (t *traffic) dropStalled(ctx context.Context) {
	for tick := time.Tick(stallTimeout / stallSweeps); ; {
		select {
		case <-tick:
			t.sweep()
		case <-ctx.Done():
			return
		}
	}
}

func (t *traffic) sweep() {
	t.abort(func(x *exchange) bool { return x.reading.sweep() || x.writing.sweep() })
}

type handshakes struct{ limiter *rate.Limiter }

func newHandshakes() handshakes { return handshakes{rate.NewLimiter(handshakeRate, handshakeBurst)} }

// await waits for a turn, and fails at once if that is too far off.
func (h handshakes) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeQueue)
	defer cancel()
	return h.limiter.Wait(ctx)
}
