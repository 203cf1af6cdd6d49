package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
)

var completeZone = completeFrom("dns/zones", "name")

func (a *app) dns() *cobra.Command {
	cmd := noun("dns", "Publish DNS records, and change only Regent's own",
		a.dnsAdd(),
		&cobra.Command{
			Use: "providers", Short: "List zones and their providers", Args: takes(),
			Example: "  regent dns providers",
			RunE:    a.call(a.dnsProviders),
		},
		&cobra.Command{
			Use: "check [ZONE]", Short: "Try providers' credentials, and scan their zones now", Args: takes("[ZONE]"), ValidArgsFunction: completeZone,
			Example: "  regent dns check example.com",
			RunE:    a.call(a.dnsCheck),
		},
		&cobra.Command{
			Use: "remove ZONE", Short: "Forget a zone and its credentials", Args: takes("ZONE"), ValidArgsFunction: completeZone,
			Example: "  regent dns remove example.com",
			RunE:    a.call(a.dnsRemove),
		},
	)
	cmd.AddCommand(a.dnsRecordVerbs()...)
	return cmd
}

func (a *app) dnsAdd() *cobra.Command {
	var replace bool
	cmd := &cobra.Command{
		Use: "add ZONE --provider PROVIDER", Short: "Add a zone with its provider", Args: takes("ZONE"), ValidArgsFunction: cobra.NoFileCompletions,
		Long: `Add a zone with its provider, once the credentials have read it. The secret comes
from a hidden prompt, or from standard input.`,
		Example: `  regent dns add example.com --provider cloudflare
  regent dns add example.com --provider route53 --hosted-zone-id Z0123456789 --access-key-id "$ID"
  regent dns add example.com --provider rfc2136 --server ns1.example.com:53 --key-name regent < secret.txt`,
	}
	flags := newProviderFlags(cmd)
	cmd.Flags().BoolVar(&replace, "replace", false, "change the provider or credentials of a zone that has them")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		kind, err := flags.kind()
		if err != nil {
			return err
		}
		settings, err := a.providerSettings(ctx, kind, flags)
		if err != nil {
			return err
		}
		zone, err := client.Post[dns.Zone](ctx, c, client.Path("dns", "zones"), dns.NewZone{Name: args[0], Provider: string(kind), Settings: settings, Replace: replace})
		if err != nil {
			return err
		}
		return a.print(zone, func() { a.say("Added %s at %s.", zone.Name, zone.Provider) })
	})
	return cmd
}

func (a *app) dnsProviders(ctx context.Context, c *client.Client, _ []string) error {
	list, err := client.List[dns.Zone](ctx, c, client.Path("dns", "zones"), nil, 0)
	if err != nil {
		return err
	}
	return a.print(list, func() {
		table(a, "ZONE,PROVIDER,SETTINGS,SCANNED,NEXT SCAN,PAUSED UNTIL,LAST ERROR", list.Items, func(z dns.Zone) []string {
			var settings []string
			for _, name := range slices.Sorted(maps.Keys(z.Settings)) {
				settings = append(settings, name+"="+z.Settings[name])
			}
			return []string{string(z.Name), string(z.Provider), strings.Join(settings, " "), when(z.ScannedAt), when(&z.NextScan), when(z.PausedUntil), z.LastError}
		})
	})
}

// eachZone gathers what fn finds in the named zone, or in all. One zone's
// failure does not hide the others.
func eachZone[T any](ctx context.Context, c *client.Client, named []string, fn func(zone string) ([]T, error)) (all api.List[T], err error) {
	if len(named) == 0 {
		zones, err := client.List[dns.Zone](ctx, c, client.Path("dns", "zones"), nil, 0)
		if err != nil {
			return all, err
		} else if len(zones.Items) == 0 {
			return all, errors.New("there are no zones; add one with `regent dns add`")
		}
		for _, zone := range zones.Items {
			named = append(named, string(zone.Name))
		}
	}
	for _, zone := range named {
		items, failure := fn(zone)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", zone, failure))
			continue
		}
		all.Items = append(append([]T{}, all.Items...), items...)
	}
	return all, err
}

func (a *app) dnsCheck(ctx context.Context, c *client.Client, args []string) error {
	list, err := eachZone(ctx, c, args, func(name string) ([]dns.Zone, error) {
		zone, err := client.Post[dns.Zone](ctx, c, client.Path("dns", "zones", name, "check"), api.None{})
		return []dns.Zone{zone}, err
	})
	if list.Items == nil {
		return err
	}
	return errors.Join(err, a.print(list, func() {
		for _, zone := range list.Items {
			a.say("%s can be read at %s, and is being scanned.", zone.Name, zone.Provider)
		}
	}))
}

func (a *app) dnsRemove(ctx context.Context, c *client.Client, args []string) error {
	zone, err := client.Send[dns.Zone](ctx, c, http.MethodDelete, client.Path("dns", "zones", args[0]), nil)
	if err != nil {
		return err
	}
	return a.print(zone, func() { a.say("Removed %s. Its DNS is unchanged.", zone.Name) })
}
