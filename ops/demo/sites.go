package demo

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"

	"github.com/google/renameio/v2"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/qualify/dnssim"
)

const (
	zone       = "example.test"
	siteCAFile = "site-ca.pem"
	// Ports, counted from the base. An edge's is this far above its main's.
	edgeOffset     = 10
	firstWorldPort = 15
)

// startWorld simulates the zone's provider and a CA. Both forget all when the demo
// stops: the ledger then restores its records, and the roots of earlier runs stay
// in the file for the certificates that they signed.
func (d *demo) startWorld() (err error) {
	roots, err := os.ReadFile(d.path(siteCAFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if d.world, err = dnssim.StartWorld(zone, d.BasePort+firstWorldPort, d.path("acme-ca.pem"), 0); err != nil {
		return err
	}
	roots = append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: d.world.CA.Root.Raw}), roots...)
	if err = renameio.WriteFile(d.path(siteCAFile), roots, 0o600); err != nil {
		d.world.Close()
	}
	return err
}

func edgeOf(listen string) string {
	address := netip.MustParseAddrPort(listen)
	return fmt.Sprintf("%s:%d", address.Addr(), address.Port()+edgeOffset)
}

func (d *demo) addZone(ctx context.Context) error {
	trust, err := client.Trust(d.rig.CAFile())
	if err != nil {
		return err
	}
	owner := client.New(client.Config{Mains: d.rig.URLs(), Token: d.rig.Token, TLS: trust})
	defer owner.Close()
	_, err = client.Post[dns.Zone](ctx, owner, client.Path("dns", "zones"), d.world.Zone)
	return err
}
