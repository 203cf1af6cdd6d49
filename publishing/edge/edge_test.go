package edge

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = 30 * time.Second

func TestASiteSeesItsClientAndNoneOfRegentsCredentials(t *testing.T) {
	t.Parallel()
	r := start(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{"own=1", "regent_login=x; Domain=example.test", "__Host-regent_login=x; Secure"}
		w.Header()["Content-Type"] = nil
		r.Header.Set("Line", r.Host+r.RequestURI)
		_ = json.NewEncoder(w).Encode(r.Header)
	})
	got := r.get("https://APP.example.test./a%2Fb//c?x=1;y=%zz", http.Header{
		"X-Forwarded-For": {"10.0.0.1"}, "X_Forwarded_For": {"10.0.0.1"}, "X-Forwarded-Proto": {"http"}, "X-Forwarded-Port": {"1"},
		"Forwarded": {"for=10.0.0.1"}, "X-Real-Ip": {"10.0.0.1"}, "Regent-Probe": {"guess"}, "User-Agent": {"u"}, "Accept-Encoding": {"br"},
		"Authorization": {"Bearer regent_SECRET"}, "Cookie": {"__Host-regent_login=SECRET; own=1; regent_device=SECRET", "regent_login=SECRET"},
	})
	assert.JSONEq(t, `{"Line": ["APP.example.test./a%2Fb//c?x=1;y=%zz"], "User-Agent": ["u"], "Accept-Encoding": ["br"], "Cookie": ["own=1"],
		"X-Forwarded-For": ["127.0.0.1"], "X-Real-Ip": ["127.0.0.1"], "X-Forwarded-Host": ["APP.example.test."], "X-Forwarded-Proto": ["https"]}`, got.body)
	assert.Equal(t, []string{"own=1"}, got.header["Set-Cookie"])
	assert.NotContains(t, got.header, "Content-Type")
	assert.Contains(t, r.get("https://"+app, http.Header{"Authorization": {"Bearer own"}}).body, "Bearer own")
	assert.NotContains(t, r.get("https://"+app, http.Header{"Authorization": {"regent_SECRET"}}).body, "SECRET")
}

func TestAPrivateSiteAnswersOnlyLoopbackAndListedNetworks(t *testing.T) {
	t.Parallel()
	site := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Forwarded-For")) }
	r := start(t, site, "127.0.0.1")
	private, public := *r.target, *r.target
	private.Allow, public.Public = []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24"), netip.MustParsePrefix("2001:db8::/32")}, true
	r.route(Route{app, &private, &private}, Route{"www.example.test", &public, &public})
	for client, admitted := range map[string]bool{
		"203.0.113.7": true, "::ffff:203.0.113.7": true, "2001:db8::1": true, "::1": true,
		"203.0.114.7": false, "10.0.0.1": false, "192.168.1.1": false, "fe80::1": false,
		"203.0.113.7, 198.51.100.1": false,                    // the stranger wrote the first
		"":                          false, "nonsense": false, // the proxy's own address is no client's
	} {
		assert.Equal(t, map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[admitted], r.get("https://"+app, from(client)).status, client)
		assert.Equal(t, http.StatusOK, r.get("https://www.example.test", from(client)).status, client)
	}
	assert.Equal(t, "203.0.113.7", r.get("https://"+app, from("1.1.1.1, 203.0.113.7")).body)
	assert.Equal(t, http.StatusForbidden, r.get("https://"+app, http.Header{probeHeader: {"kez"}}).status)

	undeclared := start(t, site)
	assert.Equal(t, "127.0.0.1", undeclared.get("https://"+app, from("198.51.100.1")).body)
}

func TestNobodyElsewherePassesForLoopback(t *testing.T) {
	t.Parallel()
	for _, proxies := range [][]string{nil, {"10.0.0.1"}} {
		r := startFor(t, "10.0.0.1", func(http.ResponseWriter, *http.Request) {}, proxies...)
		for _, claim := range []string{"", "127.0.0.1", "::1", "198.51.100.1, 127.0.0.1"} {
			assert.Equal(t, http.StatusForbidden, r.get("https://"+app, from(claim)).status, "%q through %v", claim, proxies)
		}
		listed := *r.target
		listed.Allow = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}
		r.route(Route{app, &listed, &listed})
		assert.Equal(t, http.StatusOK, r.get("https://"+app, from("10.0.0.2")).status)
	}
}

func TestNoRequestsRideInsideAnUpgrade(t *testing.T) {
	t.Parallel()
	r := start(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Upgrade")) })
	for asked, passed := range map[string]string{"websocket": "websocket", "h2c": "", "websocket, H2C": ""} {
		assert.Equal(t, passed, r.get("https://"+app, http.Header{"Connection": {"Upgrade"}, "Upgrade": {asked}}).body)
	}
}

func TestBodiesStreamBothWays(t *testing.T) {
	t.Parallel()
	r := start(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.Header().Set("Content-Length", "3") // which a proxy is tempted to wait for
		for one := make([]byte, 1); ; _ = control.Flush() {
			if _, err := io.ReadFull(r.Body, one); err != nil {
				return
			}
			_, _ = w.Write(one)
		}
	})
	for version, http2 := range map[int]bool{1: false, 2: true} {
		body, send := io.Pipe()
		go func() { _, _ = send.Write([]byte("a")) }()
		got, err := r.client(http2).Post("https://"+app, "text/plain", body)
		require.NoError(t, err)
		assert.Equal(t, version, got.ProtoMajor)
		for i, letter := range []string{"a", "b", "c"} {
			if i > 0 {
				_, _ = send.Write([]byte(letter))
			}
			if i == 2 {
				send.Close()
			}
			one := make([]byte, 1)
			_, err := io.ReadFull(got.Body, one)
			require.NoError(t, err)
			assert.Equal(t, letter, string(one))
		}
		got.Body.Close()
	}
}

func TestANewTableCutsOnlyWhatItWouldRefuse(t *testing.T) {
	t.Parallel()
	r := start(t, echoSocket, "127.0.0.1")
	public := *r.target
	public.Public = true
	r.route(Route{app, &public, &public}, Route{"gone.example.test", &public, &public})
	local, stranger, gone := r.socket(app, from("::1")), r.socket(app, from("198.51.100.1")), r.socket("gone.example.test", nil)

	r.certificate = newCertificate(t, time.Now().Add(time.Hour), "*.example.test")
	r.route(Route{app, &public, &public}, Route{"gone.example.test", &public, &public}, Route{"new.example.test", r.target, r.target})
	assert.True(t, echoes(local) && echoes(stranger) && echoes(gone))

	r.route(Route{app, r.target, r.target})
	require.Eventually(t, func() bool { return r.inProgress() == 1 }, patience, time.Millisecond)
	assert.True(t, echoes(local))
	assert.False(t, echoes(stranger))
	assert.False(t, echoes(gone))
}

func TestWhatTheEdgeAnswersItself(t *testing.T) {
	t.Parallel()
	r := start(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	away := &Target{MachineID: "away", Port: 1}
	r.route(Route{app, r.target, away}, Route{"away.example.test", away, r.target})

	offline := r.get("https://away.example.test", nil)
	assert.Equal(t, http.StatusServiceUnavailable, offline.status)
	assert.Contains(t, offline.body, "machine is offline")
	assert.Equal(t, http.StatusNotFound, r.get("https://other.example.test", nil).status)
	assert.Equal(t, "https://"+app+"/a%2Fb?c", r.get("http://"+app+"/a%2Fb?c", nil).header.Get("Location"))
	assert.Equal(t, "https://"+strings.Replace(r.address, "127.0.0.1", app, 1)+"/", r.get("http://"+app+":8080", nil).header.Get("Location"))

	// A probe goes where the site is wanted, and visitors where it is served.
	assert.Equal(t, http.StatusTeapot, r.get("https://"+app, nil).status)
	assert.ErrorContains(t, r.Probe(t.Context(), r.address, app, r.roots), "offline")
	assert.NoError(t, r.Probe(t.Context(), r.address, "away.example.test", r.roots))
	assert.ErrorContains(t, r.Probe(t.Context(), r.address, "away.example.test", x509.NewCertPool()), "unknown authority")
}

func TestTheBestCertificateIsServed(t *testing.T) {
	t.Parallel()
	now := time.Now()
	wild, own := newCertificate(t, now.Add(2*time.Hour), "*.example.test", "example.test"), newCertificate(t, now.Add(time.Hour), app)
	table := NewTable(nil, []tls.Certificate{wild, own})
	served := func(name string, at time.Time) *x509.Certificate {
		certificate, err := table.certificate(name, at)
		if err != nil {
			return nil
		}
		return certificate.Leaf
	}
	assert.Same(t, own.Leaf, served("App.Example.Test", now))
	assert.Same(t, wild.Leaf, served(app, now.Add(90*time.Minute)))
	assert.Same(t, wild.Leaf, served("example.test", now))
	assert.Nil(t, served("a.b.example.test", now))
	assert.Nil(t, served("", now))
}

func TestOneClientsFloodLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	r := start(t, echoSocket, "127.0.0.1")
	public := *r.target
	public.Public = true
	r.route(Route{app, &public, &public})
	r.traffic.mu.Lock()
	r.traffic.quota.each, r.traffic.quota.inAll = 2, 3
	r.traffic.mu.Unlock()

	first := r.socket(app, from("2001:db8::1"))
	r.socket(app, from("2001:db8::2"))
	assert.Equal(t, http.StatusTooManyRequests, r.get("https://"+app, from("2001:db8::3")).status)
	assert.True(t, echoes(r.socket(app, from("198.51.100.1"))))
	assert.Equal(t, http.StatusServiceUnavailable, r.get("https://"+app, from("198.51.100.2")).status)

	first.Close()
	require.Eventually(t, func() bool { return r.inProgress() == 2 }, patience, time.Millisecond)
	assert.True(t, echoes(r.socket(app, from("2001:db8::3"))))
}

func TestAClientsConnectionsAreBounded(t *testing.T) {
	r := startFor(t, "203.0.113.7", func(http.ResponseWriter, *http.Request) {})
	answered := func(conn net.Conn) bool {
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: "+app+"\r\n\r\n")
		_, err := conn.Read(make([]byte, 1))
		return err == nil
	}
	var conns []net.Conn
	for range maxClientConns + 1 { // accepted in this order
		conn, err := r.dial(t.Context(), "", "")
		require.NoError(t, err)
		defer conn.Close()
		conns = append(conns, conn)
	}
	assert.False(t, answered(conns[maxClientConns]))
	assert.True(t, answered(conns[maxClientConns-1]))
}

func TestAFloodOfHandshakesIsPacedAndItsExcessTurnedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace, began := newHandshakes(), time.Now()
		var flood sync.WaitGroup
		var inASecond, admitted, refusedAtOnce atomic.Int64
		for range 10 * handshakeRate {
			flood.Go(func() {
				if pace.await(t.Context()) != nil {
					if time.Since(began) == 0 {
						refusedAtOnce.Add(1)
					}
				} else if admitted.Add(1); time.Since(began) <= time.Second {
					inASecond.Add(1)
				}
			})
		}
		flood.Wait()
		assert.InDelta(t, handshakeBurst+handshakeRate, inASecond.Load(), 1)
		assert.InDelta(t, handshakeBurst+handshakeRate*handshakeQueue.Seconds(), admitted.Load(), 1)
		assert.InDelta(t, 10*handshakeRate-admitted.Load(), refusedAtOnce.Load(), 1, "all but one whose turn falls on its deadline")
	})
}

func TestAClientThatStallsIsDroppedAndAQuietSiteIsNot(t *testing.T) {
	t.Parallel()
	r := start(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/quiet":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		default:
			_ = http.NewResponseController(w).EnableFullDuplex()
			_ = http.NewResponseController(w).Flush()
			_, _ = io.Copy(io.Discard, r.Body)
		}
	})
	quiet, err := r.client(false).Get("https://" + app + "/quiet")
	require.NoError(t, err)
	defer quiet.Body.Close()
	for _, http2 := range []bool{false, true} {
		unread, err := r.client(http2).Get("https://" + app + "/endless")
		require.NoError(t, err)
		defer unread.Body.Close()
		body, send := io.Pipe()
		defer send.Close()
		go func() { _, _ = send.Write([]byte("a")) }()
		unsent, err := r.client(http2).Post("https://"+app, "text/plain", body)
		require.NoError(t, err)
		defer unsent.Body.Close()
	}
	require.Equal(t, 5, r.inProgress())
	require.Eventually(t, func() bool { r.traffic.sweep(); return r.inProgress() == 1 }, patience, time.Millisecond)
	for range 2 * stallSweeps {
		r.traffic.sweep()
	}
	assert.Never(t, func() bool { return r.inProgress() == 0 }, 50*time.Millisecond, time.Millisecond)
}
