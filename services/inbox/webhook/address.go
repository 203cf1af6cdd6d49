package webhook

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

var (
	// metadata is where clouds hand out a host's credentials, other than on link-local addresses.
	metadata = []netip.Addr{
		netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"),
		netip.MustParseAddr("100.100.100.200"), netip.MustParseAddr("168.63.129.16"), netip.MustParseAddr("192.0.0.192"),
	}
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// shared is private in all but name, and is what Tailscale uses.
	shared = netip.MustParsePrefix("100.64.0.0/10")
)

// parseURL refuses what could never be delivered to. It does not quote the URL.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return nil, errors.New("url must look like https://example.com/hook")
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		return u, permit(u.Scheme, address)
	}
	return u, nil
}

// permit says why a delivery must not go to an address. It is asked about the
// address that is being dialled, so a name cannot lead round it.
func permit(scheme string, address netip.Addr) error {
	address = address.WithZone("").Unmap()
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	switch {
	case address.IsLoopback():
		return nil
	case !address.IsGlobalUnicast() || slices.Contains(metadata, address):
		return fmt.Errorf("%s is a link-local, metadata or other special address, to which no webhook is sent", address)
	case scheme != "https" && !address.IsPrivate() && !shared.Contains(address):
		return fmt.Errorf("%s is a public address, so the URL must be https", address)
	}
	return nil
}
