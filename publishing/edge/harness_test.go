package edge

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/publishing/frontdoor"
)

const app = "app.example.test"

// rig is an edge in front of one server, which machine "m" runs.
type rig struct {
	*Edge
	t           *testing.T
	address     string
	target      *Target
	certificate tls.Certificate
	roots       *x509.CertPool
}

func newCertificate(t *testing.T, notAfter time.Time, names ...string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: names, NotAfter: notAfter}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// farListener shows its loopback connections as coming from another address.
type farListener struct {
	net.Listener
	peer net.IP
}

type farConn struct {
	net.Conn
	peer net.IP
}

func (l farListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return farConn{c, l.peer}, err
}

func (c farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: c.peer, Port: 1} }

func start(t *testing.T, site http.HandlerFunc, proxies ...string) *rig {
	return startFor(t, "127.0.0.1", site, proxies...)
}

// startFor is start, for an edge whose every connection seems to be from peer.
func startFor(t *testing.T, peer string, site http.HandlerFunc, proxies ...string) *rig {
	server := httptest.NewServer(site)
	t.Cleanup(server.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	declared, err := frontdoor.ParseProxies(proxies)
	require.NoError(t, err)
	r := &rig{t: t, address: listener.Addr().String(), roots: x509.NewCertPool(), certificate: newCertificate(t, time.Now().Add(time.Hour), "*.example.test")}
	r.target = &Target{MachineID: "m", Port: server.Listener.Addr().(*net.TCPAddr).Port}
	r.roots.AddCert(r.certificate.Leaf)
	r.Edge = New(Config{ProbeKey: "key", Proxies: declared, Log: slog.New(slog.DiscardHandler), Dial: func(_ context.Context, machineID string, port int) (net.Conn, error) {
		if machineID != "m" {
			return nil, ErrOffline
		}
		return net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(port))
	}})
	r.route(Route{app, r.target, r.target})
	var serving sync.WaitGroup
	serving.Go(func() { r.Serve(t.Context(), farListener{listener, net.ParseIP(peer)}) })
	t.Cleanup(serving.Wait)
	return r
}

func (r *rig) route(routes ...Route) { r.Use(NewTable(routes, []tls.Certificate{r.certificate})) }

func (r *rig) dial(context.Context, string, string) (net.Conn, error) {
	return net.Dial("tcp", r.address)
}

func (r *rig) client(http2 bool) *http.Client {
	transport := &http.Transport{DialContext: r.dial, TLSClientConfig: &tls.Config{RootCAs: r.roots}, ForceAttemptHTTP2: http2}
	context.AfterFunc(r.t.Context(), transport.CloseIdleConnections)
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (r *rig) get(url string, header http.Header) reply {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	require.NoError(r.t, err)
	request.Header, request.Close = header, true
	got, err := r.client(false).Do(request)
	require.NoError(r.t, err)
	defer got.Body.Close()
	body, err := io.ReadAll(got.Body)
	require.NoError(r.t, err)
	return reply{got.StatusCode, got.Header, string(body)}
}

func (r *rig) socket(host string, header http.Header) *websocket.Conn {
	ws, got, err := (&websocket.Dialer{NetDialContext: r.dial, TLSClientConfig: &tls.Config{RootCAs: r.roots}}).Dial("wss://"+host, header)
	require.NoError(r.t, err)
	got.Body.Close()
	r.t.Cleanup(func() { ws.Close() })
	return ws
}

func (r *rig) inProgress() int {
	r.traffic.mu.Lock()
	defer r.traffic.mu.Unlock()
	return len(r.traffic.open)
}

func echoSocket(w http.ResponseWriter, r *http.Request) {
	if ws, err := (&websocket.Upgrader{}).Upgrade(w, r, nil); err == nil {
		defer ws.Close()
		for kind, message, err := ws.ReadMessage(); err == nil; kind, message, err = ws.ReadMessage() {
			_ = ws.WriteMessage(kind, message)
		}
	}
}

func echoes(ws *websocket.Conn) bool {
	_ = ws.WriteMessage(websocket.TextMessage, []byte("hello"))
	_, message, _ := ws.ReadMessage()
	return string(message) == "hello"
}

func from(client string) http.Header { return http.Header{"X-Forwarded-For": {client}} }
