package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/server"
	"github.com/regent/regent/qualify/dnstrial"
	"github.com/regent/regent/services/api"
)

const simulatedZone = "example.test"

func (a *app) qualifyDNS() *cobra.Command {
	config := dnstrial.Config{Progress: a.stageProgress}
	var zone, again string
	var cleanUp bool
	cmd := &cobra.Command{
		Use: "dns --provider PROVIDER --state-dir NEW", Short: "Prove a DNS provider and its credentials on a disposable zone", Args: takes(),
		Long: `Prove a DNS provider and its credentials on a disposable zone: create, update and
delete a record under a random name, then get and renew a certificate from Let's
Encrypt's staging CA, whose terms this accepts. It needs no cluster and changes no
setting. The secret comes only from a hidden prompt.

The first failure stops it. The report is NEW/report.json.`,
		Example: `  regent qualify dns --provider cloudflare --state-dir trial --simulate
  regent qualify dns --provider cloudflare --state-dir trial --zone spare.example --confirm-zone spare.example
  regent qualify dns --provider cloudflare --state-dir trial --cleanup`,
	}
	account, flags := newProviderFlags(cmd), cmd.Flags()
	flags.StringVar(&config.Dir, "state-dir", "", "a `NEW` folder for the ledger and the report")
	_ = cmd.MarkFlagDirname("state-dir")
	flags.StringVar(&zone, "zone", "", "the disposable zone")
	flags.StringVar(&again, "confirm-zone", "", "the same zone again")
	flags.BoolVar(&config.Simulate, "simulate", false, "use a simulated provider and CA on loopback")
	flags.BoolVar(&cleanUp, "cleanup", false, "remove the records that the run in --state-dir left")
	cmd.RunE = a.do(func(ctx context.Context, _ []string) (err error) {
		if config.Dir == "" {
			return usagef("--state-dir is missing")
		}
		if config.Schema, err = server.Schema(); err != nil {
			return err
		}
		if cleanUp { // the run says where it was, unless a flag does
			earlier, err := dnstrial.ReadReport(config.Dir)
			if err != nil {
				return err
			}
			account.provider, config.Simulate = cmp.Or(account.provider, string(earlier.Provider)), config.Simulate || earlier.Simulated
			zone = cmp.Or(zone, string(earlier.Zone))
			again = cmp.Or(again, zone)
		} else if err := dnstrial.CheckNew(config.Dir); err != nil {
			return err
		}
		if err := a.aimTrial(ctx, &config, account, zone, again); err != nil {
			return err
		}
		if cleanUp {
			return a.cleanUpTrial(ctx, config)
		}
		return a.runTrial(ctx, config)
	})
	return cmd
}

// aimTrial settles the provider, the zone and the credentials.
func (a *app) aimTrial(ctx context.Context, config *dnstrial.Config, account *providerFlags, zone, again string) (err error) {
	if config.Provider, err = account.kind(); err != nil {
		return err
	}
	if config.Simulate {
		zone = cmp.Or(zone, simulatedZone)
		again = cmp.Or(again, zone)
	} else if !atTerminal() {
		return usagef("the secret comes only from a hidden prompt, so run this at a terminal; --simulate needs none")
	}
	var names []record.Name
	for i, given := range []string{zone, again} {
		text, err := a.askUnlessGiven(ctx, given, true, []string{"The disposable zone", "The zone again"}[i])
		if err != nil {
			return err
		}
		name, err := record.ParseHost(text)
		if err != nil {
			return usagef("%w", err)
		}
		names = append(names, name)
	}
	if config.Zone = names[0]; names[1] != config.Zone {
		return usagef("the zone was named as %s, and then as %s", names[0], names[1])
	}
	if !config.Simulate {
		config.Settings, err = a.providerSettings(ctx, config.Provider, account)
	}
	return err
}

func (a *app) stageProgress(stage dnstrial.Stage) {
	if stage.Status == dnstrial.Running {
		fmt.Fprintf(a.stderr, "%-15s ", stage.Label)
	} else {
		fmt.Fprintf(a.stderr, "%s in %.1f s\n", stage.Status, stage.Seconds)
	}
}

func (a *app) runTrial(ctx context.Context, config dnstrial.Config) error {
	report, err := dnstrial.Run(ctx, config)
	if report.FinishedAt == nil {
		return err
	}
	if err != nil {
		err = fmt.Errorf("%w\nAll is left as it was then. To remove its records: regent qualify dns --state-dir %s --cleanup", err, config.Dir)
	}
	return errors.Join(err, a.print(report, func() {
		a.say("%s %s on %s%s. The report is %s.", report.Provider, report.Status, report.Zone, choose(report.Simulated, ", simulated", ""), filepath.Join(config.Dir, dnstrial.ReportFile))
	}))
}

func (a *app) cleanUpTrial(ctx context.Context, config dnstrial.Config) error {
	removed, err := dnstrial.CleanUp(ctx, config)
	return errors.Join(err, a.print(api.List[dns.Key]{Items: append([]dns.Key{}, removed...)}, func() {
		for _, key := range removed {
			a.say("Removed %s.", key)
		}
		if err == nil {
			a.say("Nothing of the run is left in %s.", config.Zone)
		}
	}))
}
