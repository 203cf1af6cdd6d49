package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/server"
	"github.com/regent/regent/publishing/frontdoor"
)

// frontDoorFlags tell a main what stands between it and people's browsers.
func frontDoorFlags(cmd *cobra.Command, config *server.Config) {
	cmd.Flags().Func("dashboard-url", "the `URL` that setup and invitation links begin with (default: the main's own)", func(text string) (err error) {
		config.Dashboard, err = client.Origin(text)
		return err
	})
	cmd.Flags().Func("trusted-proxy", "an address or `NETWORK` whose X-Forwarded-For is believed; may be repeated", func(text string) error {
		proxies, err := frontdoor.ParseProxies(strings.Split(text, ","))
		config.Proxies = append(config.Proxies, proxies...)
		return err
	})
}
