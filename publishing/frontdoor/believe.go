package frontdoor

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/regent/regent/services/api"
)

// Proxies are the networks whose word on a request's client is taken.
type Proxies []netip.Prefix

// ParseProxies reads addresses and CIDR networks.
func ParseProxies(texts []string) (proxies Proxies, _ error) {
	for _, text := range texts {
		text = strings.TrimSpace(text)
		network, err := netip.ParsePrefix(text)
		if ip, notOne := netip.ParseAddr(text); notOne == nil {
			network, err = ip.Unmap().Prefix(ip.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not an IP address or a network such as 10.0.0.0/24", text)
		}
		proxies = append(proxies, network)
	}
	return proxies, nil
}

func (p Proxies) include(ip netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(ip.Unmap().WithZone("")) })
}

// Believe shows next a request from a declared proxy as its client sent it. From
// anyone else, forwarding headers mean nothing.
func Believe(proxies Proxies, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer, _ := netip.ParseAddrPort(r.RemoteAddr)
		if client := peer.Addr(); proxies.include(client) {
			// Each proxy appends its own client, so what stands to the left of the
			// first stranger is that stranger's invention.
			for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
				ip, err := netip.ParseAddr(strings.TrimSpace(hop))
				if err != nil || !proxies.include(client) {
					break
				}
				client = ip.Unmap().WithZone("")
			}
			r = r.WithContext(r.Context())
			r.RemoteAddr = netip.AddrPortFrom(client, peer.Port()).String()
			if r.Header.Get("X-Forwarded-Proto") == "http" {
				r = api.OverPlainHTTP(r)
			}
		}
		next.ServeHTTP(w, r)
	})
}
