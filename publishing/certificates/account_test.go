package certificates_test

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/ops/regenttest/ledgertest"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/qualify/dnssim"
)

// The demo's CA does so at each restart.
func TestACAThatHasLostTheAccountFailsNoOrder(t *testing.T) {
	b := ledgertest.Start(t)
	b.Sim.AddZone(zone)
	b.AddZone(t, zone, provider.Route53, b.Sim.Settings(provider.Route53, zone))
	var current atomic.Pointer[dnssim.CA]
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ca := current.Load()
		(&httputil.ReverseProxy{
			Rewrite: func(p *httputil.ProxyRequest) {
				p.Out.URL.Scheme, p.Out.URL.Host = "https", strings.Split(ca.URL, "/")[2]
			},
			Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Roots}, DisableKeepAlives: true},
		}).ServeHTTP(w, r)
	}))
	defer front.Close()
	b.Run(b.Ledger.Workers()...)
	for range 2 {
		ca, err := b.Sim.StartCA()
		require.NoError(t, err)
		t.Cleanup(ca.Close)
		current.Store(ca)
		config := certificates.Config{Store: certificates.Store{DB: b.DB, Keys: b.Keys}, Ledger: b.Ledger, CA: front.URL + "/dir", Roots: ca.Roots, Nameservers: dns.At(b.Sim.Nameserver)}
		issuer, err := certificates.NewIssuer(config, b.Leading(t))
		require.NoError(t, err)
		_, err = issuer.Renew(t.Context(), zone)
		require.NoError(t, err)
	}
}
