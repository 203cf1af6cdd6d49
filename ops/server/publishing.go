package server

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/publishing/frontdoor"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/machines"
)

// Publishing is a main's settings for sites, as they were typed.
type Publishing struct {
	Edge, EdgeHTTP string // HOST:PORT; without Edge, this main serves no sites
	EdgeAddresses  []string
	EdgeProxies    []string
	CA, CAFile     string
	Email          string
	Nameservers    []string

	opened sites.Config
}

// open checks the settings and takes the edge's ports, before the main has
// founded or joined anything.
func (p *Publishing) open(ctx context.Context, advertise string, simulated bool) (err error) {
	c := &p.opened
	if c.CA, c.Email = strings.TrimSpace(p.CA), strings.TrimSpace(p.Email); !simulated { // a simulated zone is nothing to the world
		c.CA, c.Nameservers = cmp.Or(c.CA, certificates.DefaultCA), dns.Delegated
	}
	if directory, err := url.Parse(c.CA); c.CA != "" && (err != nil || directory.Scheme != "https" || directory.Host == "") {
		return errors.New("--acme-ca must be the https URL of an ACME directory")
	}
	for _, server := range p.Nameservers {
		if _, _, err := net.SplitHostPort(server); err != nil {
			return errors.New("--nameserver must be HOST:PORT")
		}
		c.Nameservers = dns.At(p.Nameservers...)
	}
	if p.CAFile != "" {
		roots, err := os.ReadFile(p.CAFile)
		if c.Roots = x509.NewCertPool(); !c.Roots.AppendCertsFromPEM(roots) {
			return errors.Join(fmt.Errorf("--acme-ca-file: %s holds no PEM certificate", p.CAFile), err)
		}
	}
	if c.Edge.Proxies, err = frontdoor.ParseProxies(p.EdgeProxies); err != nil {
		return fmt.Errorf("--edge-proxy: %w", err)
	}
	if p.Edge == "" {
		if p.EdgeHTTP != "" || len(p.EdgeAddresses)+len(p.EdgeProxies) > 0 {
			return errors.New("--edge-http, --edge-address and --edge-proxy need --edge")
		}
		return nil
	}
	for address := range strings.FieldsSeq(p.Edge + " " + p.EdgeHTTP) {
		listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("%w; choose another --edge or --edge-http (a port below 1024 needs CAP_NET_BIND_SERVICE)", err)
		}
		c.Edge.Listeners = append(c.Edge.Listeners, listener)
	}
	return p.locate(advertise)
}

// locate works out where other mains, and visitors, find the edge.
func (p *Publishing) locate(advertise string) error {
	edge := &p.opened.Edge
	host, port, _ := net.SplitHostPort(edge.Listeners[0].Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(advertise)
	}
	edge.Listen = net.JoinHostPort(host, port)
	given := p.EdgeAddresses
	if len(given) == 0 {
		given = []string{host}
	}
	for _, text := range given {
		address, err := netip.ParseAddrPort(strings.TrimSpace(text))
		if err != nil {
			address, err = netip.ParseAddrPort(net.JoinHostPort(strings.TrimSpace(text), port))
		}
		if err != nil || address.Addr().IsUnspecified() || address.Addr().Zone() != "" {
			return fmt.Errorf("DNS needs the IP address at which visitors reach the edge, and %q is not one; give it with --edge-address", text)
		}
		edge.Addresses = append(edge.Addresses, netip.AddrPortFrom(address.Addr().Unmap(), address.Port()).String())
	}
	return nil
}

func (p *Publishing) close() {
	for _, listener := range p.opened.Edge.Listeners {
		listener.Close()
	}
}

func newSites(config Config, node *cluster.Node, db *authority.DB, ledger *dns.Ledger, links *machines.Links) *sites.Service {
	c := config.Publishing.opened
	c.Node, c.Links, c.Log, c.Ledger, c.Store = node, links, config.Log, ledger, certificates.Store{DB: db, Keys: node.Keys()}
	if dashboard, err := url.Parse(config.Dashboard); err == nil {
		c.DashboardHost = dashboard.Hostname()
	}
	return sites.New(c)
}

const dnsTrouble inbox.Kind = dns.AlertKind

// alertDNS puts what the ledger cannot mend in the inbox, for as long as it lasts.
func alertDNS(tx *authority.Tx, subject, message string) {
	if message == "" {
		dnsTrouble.Clear(tx, subject)
	} else {
		dnsTrouble.Alert(tx, inbox.Notice{Key: subject, Subject: subject, Message: message})
	}
}
