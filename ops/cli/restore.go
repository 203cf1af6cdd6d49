package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/restore"
	"github.com/regent/regent/ops/server"
)

// backupFlags adds the flags that name a backup, and returns what reads them
// into config. It leaves config.Backup empty if none was named.
func (a *app) backupFlags(cmd *cobra.Command, config *restore.Config) func() error {
	kit := cmd.Flags().String("kit", "", "the recovery kit's `FILE`")
	from := cmd.Flags().String("from", "", "the `TARGET` that holds the backup")
	id := cmd.Flags().String("backup", "", "the backup's `ID`")
	return func() (err error) {
		if *kit == "" {
			return usagef("--kit is missing")
		}
		if config.From, err = parseSource("--from", *from); err != nil {
			return err
		}
		if cmd.Flag("backup").Changed {
			if config.Backup, err = archive.ParseID(*id); err != nil {
				return err
			}
		}
		tell := a.everySoOften()
		config.Progress = func(done, total int64) { tell(fmt.Sprintf("%d%% read", 100*done/total)) }
		if config.Schema, err = server.Schema(); err == nil {
			config.Kit, err = archive.LoadKit(*kit)
		}
		return err
	}
}

func (a *app) restore() *cobra.Command {
	var config restore.Config
	cmd := &cobra.Command{
		Use: "restore --kit FILE --from TARGET --backup ID --data-dir NEW", Short: "Make a main from a backup", Args: takes(),
		Long: "Make a main from a backup, in a new folder and an empty database. It needs no\ncluster. The main stays in quarantine until `regent activate`.\n\n" + targetHelp,
		Example: `  regent restore --kit regent.kit --from /mnt/backups --backup "$ID" --data-dir /var/lib/regent
  regent restore --kit regent.kit --from /mnt/backups --backup "$ID" --data-dir /var/lib/regent --prepare-replacement`,
	}
	read := a.backupFlags(cmd, &config)
	dataDirFlag(cmd, &config.DataDir, "a new folder for the main")
	flags := cmd.Flags()
	flags.StringVar(&config.DatabaseURL, "database-url", "", "an empty shared PostgreSQL (default: REGENT_DATABASE_URL, or a private one)")
	flags.BoolVar(&config.Replacement, "prepare-replacement", false, "trust nothing that the old cluster knows")
	flags.StringSliceVar(&config.KeepMachines, "keep-machine", nil, "in a replacement, keep the machine with this `FINGERPRINT`; may be repeated")
	cmd.RunE = a.do(func(ctx context.Context, _ []string) error {
		switch {
		case !flags.Changed("backup"):
			return usagef("--backup is missing; `regent backup list --from TARGET` shows the IDs")
		case len(config.KeepMachines) > 0 && !config.Replacement:
			return usagef("--keep-machine needs --prepare-replacement; a plain restore keeps every machine")
		}
		if err := errors.Join(refuseEmpty(cmd, "database-url"), read()); err != nil {
			return err
		}
		config.DatabaseURL = strings.TrimSpace(config.DatabaseURL)
		for i, fingerprint := range config.KeepMachines {
			config.KeepMachines[i] = strings.ToLower(strings.TrimSpace(fingerprint))
		}
		plan, err := restore.Run(ctx, config)
		if err != nil {
			return err
		}
		return a.print(plan, func() {
			a.say("%s\nRestored, and in quarantine. Next: regent activate --data-dir %s", plan, shellescape.Quote(config.DataDir))
		})
	})
	return cmd
}

func (a *app) activate() *cobra.Command {
	var activation restore.Activation
	cmd := &cobra.Command{
		Use: "activate --data-dir DIR", Short: "End a restored main's quarantine", Args: takes(),
		Long:    "Show a restore's plan, ask for confirmation, and start a new generation. The main\nmay be running or not.",
		Example: "  regent activate --data-dir /var/lib/regent",
	}
	dataDirFlag(cmd, &activation.DataDir, "the restored main's folder")
	flags := cmd.Flags()
	yes := flags.Bool("yes", false, "do not ask")
	from := flags.String("from", "", "the `TARGET` that holds the record, if it has moved since the restore")
	flags.BoolVar(&activation.WithoutRecord, "without-record", false, "neither read nor write the target")
	above := flags.Uint32("above", 0, "start above generation `N` too, if a broker has seen one that the record lacks")
	cmd.RunE = a.do(func(ctx context.Context, _ []string) (err error) {
		activation.Above, activation.From.Credentials = uint64(*above), s3Credentials()
		if flags.Changed("from") {
			if activation.From, err = parseSource("--from", *from); err != nil {
				return err
			}
		}
		activation.Confirm = func(plan restore.Plan) error {
			return a.consent(ctx, plan, *yes, "Activate?", "not activated")
		}
		plan, generation, err := restore.Activate(ctx, activation)
		if err != nil {
			return err
		}
		return a.print(map[string]any{"generation": generation, "plan": plan}, func() {
			a.say("Activated generation %d. If the main is not running, start it:\n  regent main --data-dir %s%s", generation.Counter,
				shellescape.Quote(activation.DataDir), choose(plan.SharedDatabase, " --database-url URL", ""))
			a.say("Then `regent machine signpost` says how to bring the machines back.")
			if plan.NoTarget {
				a.say(restore.NoTargetAdvice)
			}
		})
	})
	return cmd
}
