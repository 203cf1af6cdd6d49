package edge

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Target is where a hostname leads, and for whom.
type Target struct {
	MachineID string `json:"machine_id,omitempty"`
	Port      int    `json:"port,omitempty,omitzero"`
	// FrontDoor leads to the dashboard and API, in place of a port.
	FrontDoor bool `json:"front_door,omitempty,omitzero"`
	Public    bool `json:"public"`
	// Allow is the networks that reach a private site, beside loopback.
	Allow []netip.Prefix `json:"allow"`
}

// SamePlace reports whether two targets differ at most in who may reach them.
func (t Target) SamePlace(other Target) bool {
	return t.MachineID == other.MachineID && t.Port == other.Port && t.FrontDoor == other.FrontDoor
}

// Route is one hostname's row of a Table.
type Route struct {
	Hostname string  `json:"hostname"`
	Serving  *Target `json:"serving"` // for visitors
	Wanted   *Target `json:"wanted"`  // for probes
}

// Table is all that an edge serves. It does not change.
type Table struct {
	routes       map[string]Route
	certificates map[string][]*tls.Certificate // by each of their names
}

// NewTable indexes routes, and certificates whose Leaf is set.
func NewTable(routes []Route, certificates []tls.Certificate) *Table {
	t := &Table{routes: make(map[string]Route, len(routes)), certificates: map[string][]*tls.Certificate{}}
	for _, route := range routes {
		t.routes[route.Hostname] = route
	}
	for _, certificate := range certificates {
		for _, name := range certificate.Leaf.DNSNames {
			t.certificates[name] = append(t.certificates[name], &certificate)
		}
	}
	return t
}

// admits reports whether the exchange's client may reach its site. A declared
// proxy that names no client speaks for a stranger, whatever its own address.
func (t *Table) admits(x *exchange) bool {
	target := t.routes[x.host].Serving
	return target != nil && (target.Public || !x.proxied && (x.client.IsLoopback() || within(target.Allow, x.client)))
}

func within(networks []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(ip) })
}

// certificate prefers one that is valid, and then an exact name to a wildcard.
func (t *Table) certificate(serverName string, now time.Time) (*tls.Certificate, error) {
	name := hostname(serverName)
	_, parent, _ := strings.Cut(name, ".")
	found := slices.Concat(t.certificates[name], t.certificates["*."+parent])
	if len(found) == 0 {
		return nil, fmt.Errorf("no certificate covers %.255q", name)
	}
	return found[max(0, slices.IndexFunc(found, func(c *tls.Certificate) bool { return now.Before(c.Leaf.NotAfter) }))], nil
}
