package cli

import (
	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/server"
)

func publishingFlags(cmd *cobra.Command, p *server.Publishing) {
	flags := cmd.Flags()
	flags.StringVar(&p.Edge, "edge", "", "serve published sites at this `HOST:PORT`, such as :443")
	flags.StringVar(&p.EdgeHTTP, "edge-http", "", "also redirect plain HTTP from this `HOST:PORT`, such as :80")
	flags.StringSliceVar(&p.EdgeAddresses, "edge-address", nil, "the `IP[:PORT]` at which visitors reach the edge, for DNS (default: its own)")
	flags.StringSliceVar(&p.EdgeProxies, "edge-proxy", nil, "the address or `NETWORK` of a proxy in front of the edge")
	flags.StringVar(&p.CA, "acme-ca", "", "the `URL` of the ACME directory to order certificates from (default: Let's Encrypt)")
	flags.StringVar(&p.CAFile, "acme-ca-file", "", "a PEM `FILE` that verifies that URL (default: the system's roots)")
	flags.StringVar(&p.Email, "acme-email", "", "an `ADDRESS` at which the CA can reach you")
	flags.StringSliceVar(&p.Nameservers, "nameserver", nil, "the `HOST:PORT` at which to see that records are served (default: the zone's own)")
}
