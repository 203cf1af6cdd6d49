package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/backup"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/restore"
	"github.com/regent/regent/services/api"
)

func (a *app) backupList() *cobra.Command {
	var from, kit string
	cmd := &cobra.Command{
		Use: "list [--from TARGET]", Short: "List backups, newest first", Args: takes(),
		Long:    "List the backups that the cluster has tried. With --from, list those in a target,\nwhich needs no cluster.\n\n" + targetHelp,
		Example: "  regent backup list\n  regent backup list --from /mnt/backups --kit regent.kit",
	}
	cmd.Flags().StringVar(&from, "from", "", "the `TARGET` to look in")
	cmd.Flags().StringVar(&kit, "kit", "", "check signatures with this `FILE`")
	cmd.RunE = a.do(func(ctx context.Context, _ []string) error {
		if cmd.Flag("from").Changed || kit != "" {
			return a.listStored(ctx, from, kit)
		}
		c, err := client.FromEnv()
		if err != nil {
			return err
		}
		list, err := client.List[backup.Backup](ctx, c, client.Path("backups"), nil, 0)
		if err != nil {
			return err
		}
		return a.print(list, func() {
			table(a, "BACKUP,STATE,TAKEN,SIZE,TARGET,ERROR", list.Items, func(b backup.Backup) []string {
				return []string{string(b.ID), b.State, when(b.TakenAt), humanize.Bytes(uint64(b.Bytes)), string(b.Target), b.Error}
			})
		})
	})
	return cmd
}

func (a *app) listStored(ctx context.Context, from, kitFile string) error {
	source, err := parseSource("--from", from)
	var kit archive.Kit
	if err == nil && kitFile != "" {
		kit, err = archive.LoadKit(kitFile)
	}
	if err != nil {
		return err
	}
	items, err := restore.List(ctx, source, kit.Signer)
	if err != nil {
		return err
	}
	return a.print(api.List[restore.Listed]{Items: items}, func() {
		table(a, "BACKUP,TAKEN,SIZE,GENERATION,CLUSTER,PROBLEM", items, func(l restore.Listed) []string {
			if l.Problem != "" {
				return []string{string(l.ID), "", "", "", "", l.Problem}
			}
			return []string{string(l.ID), when(&l.TakenAt), humanize.Bytes(uint64(l.Size)), strconv.FormatUint(l.Generation.Counter, 10), l.Cluster, ""}
		})
	})
}

func (a *app) backupVerify() *cobra.Command {
	var config restore.Config
	cmd := &cobra.Command{
		Use: "verify --kit FILE --from TARGET [--backup ID]", Short: "Prove that a backup restores, and time it", Args: takes(),
		Long:    "Restore a backup, by default the newest, into a scratch folder with a private\nPostgreSQL, and delete that again. It needs no cluster, and changes nothing.\n\n" + targetHelp,
		Example: "  regent backup verify --kit regent.kit --from /mnt/backups",
	}
	read := a.backupFlags(cmd, &config)
	cmd.Flags().StringVar(&config.DataDir, "scratch", "", "a `FOLDER` with room for the database (default: the temporary one)")
	cmd.RunE = a.do(func(ctx context.Context, _ []string) error {
		if err := read(); err != nil {
			return err
		}
		if config.Backup == "" {
			found, err := restore.List(ctx, config.From, nil)
			if err != nil {
				return err
			}
			// One that cannot be read may be this cluster's newest, and must not be passed over.
			found = slices.DeleteFunc(found, func(l restore.Listed) bool { return l.Problem == "" && l.Cluster != config.Kit.Cluster })
			if len(found) == 0 {
				return fmt.Errorf("%s has no backup of this kit's cluster", config.From.Address)
			}
			config.Backup = slices.MaxFunc(found, func(x, y restore.Listed) int { return strings.Compare(string(x.ID), string(y.ID)) }).ID
		}
		began := time.Now()
		plan, err := restore.Verify(ctx, config)
		if err != nil {
			return err
		}
		took := time.Since(began).Seconds()
		if len(plan.Damaged) > 0 {
			return fmt.Errorf("backup %s restores, but these do not decrypt: %s; set each again, and take a new backup", plan.Backup, strings.Join(plan.Damaged, ", "))
		}
		return a.print(struct {
			restore.Plan
			Seconds float64 `json:"seconds"`
		}{plan, took}, func() { a.say("Backup %s is good: %d rows restored in %.1f s.", plan.Backup, plan.Rows, took) })
	})
	return cmd
}
