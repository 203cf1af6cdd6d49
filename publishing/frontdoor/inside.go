package frontdoor

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"net/http"
	"net/netip"
	"time"

	"github.com/regent/regent/cluster"
)

// passHeader shows that a request came through a main's own door. A main's
// certificate would show that too, but would give every visitor a main's powers.
const passHeader = "Regent-Door"

func pass(keys *cluster.Keyring) string { return hex.EncodeToString(keys.Stamp("front door")) }

// Inside returns the door of a main's edge, which hears who leads from the pulse.
func Inside(node *cluster.Node) http.Handler {
	roots := x509.NewCertPool()
	roots.AddCert(node.Keys().CA())
	return &Door{
		Locate: func(context.Context) (string, bool) {
			leader, leads := node.Leader()
			return cmp.Or(leader.Address, node.Self().Address), leads
		},
		Transport: &http.Transport{
			TLSClientConfig:     &tls.Config{ServerName: cluster.InternalName, RootCAs: roots},
			MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, DisableCompression: true,
		},
		header: http.Header{passHeader: {pass(node.Keys())}},
	}
}

// BelieveMains is Believe for requests from the doors that Inside makes.
func BelieveMains(keys *cluster.Keyring, next http.Handler) http.Handler {
	pass := []byte(pass(keys))
	believed := Believe(Proxies{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hmac.Equal([]byte(r.Header.Get(passHeader)), pass) {
			believed.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
