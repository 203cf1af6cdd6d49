package webhook

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Nothing here is dialled.
func TestWhereAWebhookMayGo(t *testing.T) {
	for want, addresses := range map[[2]bool][]string{ // over https, and over http
		{true, true}:  {"127.0.0.1", "::1", "10.1.2.3", "192.168.0.9", "100.101.1.1", "fd12::1", "::ffff:10.1.2.3"},
		{true, false}: {"203.0.113.7", "2001:db8::1", "64:ff9b::203.0.113.7"},
		{false, false}: {"169.254.169.254", "::ffff:169.254.0.1", "64:ff9b::169.254.169.254", "fe80::1%eth0", "fd00:ec2::254%1",
			"100.100.100.200", "168.63.129.16", "0.0.0.0", "::", "224.0.0.1", "255.255.255.255"},
	} {
		for _, text := range addresses {
			address := netip.MustParseAddr(text)
			assert.Equal(t, want, [2]bool{permit("https", address) == nil, permit("http", address) == nil}, text)
		}
	}
	for text, valid := range map[string]bool{
		"HTTPS://hooks.example.test/a?b=c": true, "http://[::1]:9000": true,
		"hooks.example.test": false, "ftp://example.test": false, "https://:443": false, "https://[fe80::1]/": false, "http://203.0.113.7": false,
	} {
		_, err := parseURL(" " + text + "\r\n")
		assert.Equal(t, valid, err == nil, text)
	}
}
