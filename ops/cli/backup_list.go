package cli

import (
	"context"
	"strconv"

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
