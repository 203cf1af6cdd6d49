// Package edge is the HTTPS server that every main runs for published sites.
//
// It serves from a Table in memory, and asks neither the leader nor the
// database anything, so it outlives both. A request is admitted by its client's
// address, stripped of what the client may not claim and the site may not see,
// and proxied over a pooled connection to a port on a machine.
//
// Connections, handshakes and requests are bounded in all and for each client,
// and a client that makes no progress is dropped. A new Table ends only the
// requests that it would not have admitted.
package edge

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/regent/regent/publishing/frontdoor"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	maxHeader     = 64 << 10
	// drainTimeout lets a request in progress finish, but not a stream.
	drainTimeout = 2 * time.Second
)

// Config is what an edge stands on.
type Config struct {
	// Dial connects to a port on a machine. It fails with ErrOffline or a
	// link.Refusal when it knows why.
	Dial      func(ctx context.Context, machineID string, port int) (net.Conn, error)
	FrontDoor http.Handler
	Proxies   frontdoor.Proxies
	// ProbeKey is a secret of the mains, with which one may probe another.
	ProbeKey string
	Log      *slog.Logger
}

// Edge serves the latest Table that it was given.
type Edge struct {
	config  Config
	table   atomic.Pointer[Table]
	pool    *http.Transport
	proxy   *httputil.ReverseProxy
	traffic *traffic
}

// New returns an edge with no sites.
func New(config Config) *Edge {
	e := &Edge{config: config, traffic: newTraffic(config.Proxies), pool: newPool(config.Dial)}
	e.proxy = newProxy(e.pool)
	e.table.Store(&Table{})
	return e
}

// Use replaces the table.
func (e *Edge) Use(table *Table) {
	e.table.Store(table)
	e.traffic.abort(func(x *exchange) bool { return !x.probe && !table.admits(x) })
}

// Serve answers on the listeners until ctx ends, and closes them. Each takes TLS,
// and redirects plain HTTP to the first.
func (e *Edge) Serve(ctx context.Context, listeners ...net.Listener) {
	_, tlsPort, _ := net.SplitHostPort(listeners[0].Addr().String())
	handshakes := newHandshakes()
	gate := newGate(listeners, e.config.Proxies, &tls.Config{
		NextProtos:         []string{"h2", "http/1.1"},
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return nil, handshakes.await(hello.Context()) },
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return e.table.Load().certificate(hello.ServerName, time.Now())
		},
	})
	server := &http.Server{
		Handler: frontdoor.Believe(e.config.Proxies, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.TLS == nil {
				redirect(w, r, tlsPort)
			} else {
				e.serve(w, r)
			}
		})),
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader, ConnContext: withConn,
		HTTP2:    &http.HTTP2Config{WriteByteTimeout: stallTimeout},
		ErrorLog: slog.NewLogLogger(e.config.Log.Handler(), slog.LevelDebug),
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { _ = server.Serve(gate) }) // it fails only by being closed
	e.traffic.dropStalled(ctx)

	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.Shutdown(draining) != nil {
		_ = server.Close()
	}
	e.Use(&Table{}) // Shutdown knows nothing of WebSockets
	e.pool.CloseIdleConnections()
}

func (e *Edge) serve(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	x := &exchange{ResponseWriter: w, cancel: cancel, host: hostname(r.Host), client: peer.Addr().Unmap().WithZone("")}
	// The loopback of a proxy on another host is not this main's, and may be a
	// tunnel that anyone can enter.
	c := ctx.Value(connKey{}).(*conn)
	x.proxied = within(e.config.Proxies, x.client) || x.client.IsLoopback() && !c.client.IsLoopback()
	if key := r.Header[probeHeader]; len(key) == 1 {
		x.probe = subtle.ConstantTimeCompare([]byte(key[0]), []byte(e.config.ProbeKey)) == 1
	}
	table := e.table.Load()
	route := table.routes[x.host]
	if x.target = route.Serving; x.probe {
		x.target = route.Wanted
	}
	switch {
	case x.target == nil:
		unknownSite.write(w)
		return
	case !x.probe && !table.admits(x):
		privateSite.write(w)
		return
	}
	if refusal := e.traffic.begin(x); refusal != nil {
		refusal.write(w)
		return
	}
	defer e.traffic.end(x)
	if now := e.table.Load(); now != table && !x.probe && !now.admits(x) { // Use came too early to see it
		privateSite.write(w)
		return
	}
	r = r.WithContext(context.WithValue(ctx, exchangeKey{}, x))
	if r.ProtoMajor == 1 { // else the connection is shared
		x.cork = &c.Corked
	}
	if r.ContentLength != 0 {
		r.Body = &upload{r.Body, x}
		_ = http.NewResponseController(w).EnableFullDuplex() // as HTTP/2 is already
		x.uploading.Store(r.ProtoMajor == 1)
		defer func() {
			if x.uploading.Load() {
				boundLeftovers(w)
			}
		}()
	}
	if x.target.FrontDoor {
		delete(r.Header, probeHeader)
		e.config.FrontDoor.ServeHTTP(x, r)
	} else {
		e.proxy.ServeHTTP(x, r)
	}
}

// hostname reads a Host header or a server name.
func hostname(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

// redirect answers for any name, so that it does not tell which are sites.
func redirect(w http.ResponseWriter, r *http.Request, tlsPort string) {
	to := url.URL{Scheme: "https", Host: r.Host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	if to.Port() != "" {
		to.Host = strings.TrimSuffix(net.JoinHostPort(to.Hostname(), tlsPort), ":443")
	}
	w.Header().Set("Connection", "close")
	boundLeftovers(w)
	http.Redirect(w, r, to.String(), http.StatusPermanentRedirect)
}
