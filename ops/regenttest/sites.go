package regenttest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/qualify/dnssim"
	"github.com/regent/regent/qualify/rig"
)

// Zone is the one that a Publisher has.
const Zone = "example.test"

// Publisher is a cluster whose mains have edges, with a simulated zone and CA.
// DNS lists its mains as 127.0.0.101, 127.0.0.102 and so on.
type Publisher struct {
	*Cluster
	World *dnssim.World
	Edges map[*rig.Main]string
	Roots *x509.CertPool // that verify sites
}

// StartPublisher is Start, for certificates that last for life, or 90 days if zero.
func StartPublisher(t testing.TB, options Options, life time.Duration) *Publisher {
	t.Helper()
	first := Ports(t)
	world, err := dnssim.StartWorld(Zone, first, filepath.Join(t.TempDir(), "acme-ca.pem"), life)
	require.NoError(t, err)
	t.Cleanup(world.Close)
	p, prepare := &Publisher{World: world, Edges: map[*rig.Main]string{}, Roots: x509.NewCertPool()}, options.Prepare
	p.Roots.AddCert(world.CA.Root)
	options.Prepare = func(m *rig.Main) {
		p.Edges[m] = Loopback(first + 10 + len(p.Edges))
		m.Argv = append(append(m.Argv, world.Flags...), "--edge", p.Edges[m], "--edge-address", net.IPv4(127, 0, 0, byte(100+len(p.Edges))).String())
		if prepare != nil {
			prepare(m)
		}
	}
	p.Cluster = Start(t, options)
	Post[dns.Zone](p.Cluster, client.Path("dns", "zones"), world.Zone)
	return p
}

// Visitor returns a client that finds every hostname at one main's edge.
func (p *Publisher) Visitor(m *rig.Main) *http.Client {
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: p.Roots},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, p.Edges[m])
		},
	}
	p.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: Patience}
}

// Publish asks for a site on m1.
func (p *Publisher) Publish(hostname string, port int) sites.Site {
	p.t.Helper()
	return Post[sites.Site](p.Cluster, client.Path("sites"), sites.NewSite{Hostname: hostname, Spec: sites.Spec{Machine: "m1", Port: port}})
}

// AwaitSite waits until a site is in the given state.
func (p *Publisher) AwaitSite(hostname string, state sites.State) (site sites.Site) {
	p.t.Helper()
	defer func() {
		if site.State != state {
			p.t.Logf("the site is %+v", site)
		}
	}()
	Await(p.t, hostname+" is "+string(state), func() bool {
		site = Get[sites.Site](p.Cluster, client.Path("sites", hostname))
		return site.State == state
	})
	return site
}
