package dnssim

import (
	"encoding/pem"
	"os"
	"time"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
)

// World is all that publishing needs from outside: a zone at a provider, its name
// server, and a CA.
type World struct {
	*Simulator
	CA *CA
	// Zone is the request that gives the zone to a cluster.
	Zone dns.NewZone
	// Flags point a main at the world, and away from the real one.
	Flags []string
}

// StartWorld serves on three loopback ports from firstPort on. It writes what
// verifies the CA's own URL to caFile. Certificates last for life, or if that is
// zero for 90 days.
func StartWorld(zone record.Name, firstPort int, caFile string, life time.Duration) (*World, error) {
	s, err := StartAt(firstPort, firstPort+1)
	if err != nil {
		return nil, err
	}
	ca, err := s.startCA(firstPort+2, life)
	if err != nil {
		s.Close()
		return nil, err
	}
	s.AddZone(zone)
	w := &World{
		Simulator: s, CA: ca,
		Zone:  dns.NewZone{Name: string(zone), Provider: string(provider.Cloudflare), Settings: s.Settings(provider.Cloudflare, zone), Replace: true},
		Flags: []string{"--dns-simulator", s.URL, "--nameserver", s.Nameserver, "--acme-ca", ca.URL, "--acme-ca-file", caFile},
	}
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.server.Certificate().Raw}), 0o600); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close stops all of it.
func (w *World) Close() {
	w.CA.Close()
	w.Simulator.Close()
}
