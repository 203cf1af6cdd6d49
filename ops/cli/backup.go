package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/backup"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/backup/target"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/restore"
	"github.com/regent/regent/services/api"
)

const targetHelp = `A TARGET is a folder, or s3://BUCKET/PREFIX?region=REGION&endpoint=URL. An S3 key
comes from REGENT_S3_ACCESS_KEY and REGENT_S3_SECRET_KEY.`

func (a *app) backup() *cobra.Command {
	return noun("backup", "Keep encrypted copies of the whole cluster",
		a.backupKit(), a.backupCreate(), a.backupSchedule(), a.backupList(), a.backupVerify(),
		&cobra.Command{
			Use: "targets", Short: "List targets, with their timetables", Args: takes(),
			Example: "  regent backup targets",
			RunE: a.call(func(ctx context.Context, c *client.Client, _ []string) error {
				list, err := client.List[backup.Target](ctx, c, client.Path("backup-targets"), nil, 0)
				if err != nil {
					return err
				}
				return a.print(list, func() { a.targetTable(list.Items...) })
			}),
		},
		&cobra.Command{
			Use: "forget TARGET", Short: "Stop using a target, and leave its files", Args: takes("TARGET"), ValidArgsFunction: completeFrom("backup-targets", "address"),
			Example: "  regent backup forget /mnt/backups",
			RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
				to, err := parseSource("TARGET", args[0])
				if err != nil {
					return err
				}
				t, err := client.Post[backup.Target](ctx, c, client.Path("backup-targets", "forget"), backup.Destination{To: string(to.Address)})
				if err != nil {
					return err
				}
				return a.print(t, func() { a.say("%s gets no more backups, and hears of no more revocations.", t.Address) })
			}),
		},
	)
}

// parseSource reads a target as it was typed, with the key in the environment.
func parseSource(flag, text string) (s restore.Source, err error) {
	if text = strings.TrimSpace(text); text == "" {
		return s, usagef("%s is missing", flag)
	} else if !strings.Contains(text, "://") {
		text, err = filepath.Abs(text)
	}
	if err == nil {
		s.Address, err = target.Parse(text)
	}
	if err != nil {
		return s, usagef("%s: %w", flag, err)
	}
	s.Credentials = s3Credentials()
	return s, nil
}

func s3Credentials() target.Credentials {
	return target.Credentials{AccessKey: strings.TrimSpace(os.Getenv("REGENT_S3_ACCESS_KEY")), SecretKey: strings.TrimSpace(os.Getenv("REGENT_S3_SECRET_KEY"))}
}

func destination(text string) (backup.Destination, error) {
	to, err := parseSource("--to", text)
	d := backup.Destination{To: string(to.Address)}
	if to.Address.IsS3() && to.Credentials != (target.Credentials{}) {
		d.Credentials = &to.Credentials
	}
	return d, err
}

func (a *app) backupKit() *cobra.Command {
	var out string
	var replace bool
	cmd := &cobra.Command{
		Use: "kit --out FILE", Short: "Write the recovery kit, once", Args: takes(),
		Long:    "Write the recovery kit, the only key to this cluster's backups. It is made on this\ncomputer, and the cluster keeps no copy.",
		Example: "  regent backup kit --out regent.kit",
		RunE: a.call(func(ctx context.Context, c *client.Client, _ []string) error {
			if out == "" {
				return usagef("--out is missing")
			}
			known, err := client.Get[backup.Kit](ctx, c, client.Path("backup-kit"))
			if err != nil {
				return err
			}
			kit, err := archive.NewKit(known.Cluster, known.Signer)
			if err == nil {
				err = kit.Save(out) // first, so that no backup is ever made for a kit that nobody has
			}
			if err != nil {
				return err
			}
			known, err = client.Post[backup.Kit](ctx, c, client.Path("backup-kit"), backup.NewKit{Recipient: kit.Recipient, Replace: replace})
			if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status < http.StatusInternalServerError && problem.Leader == "" {
				return errors.Join(err, os.Remove(out))
			} else if err != nil {
				return fmt.Errorf("%w; keep %s, since the cluster may have taken it as its kit", err, out)
			}
			return a.print(known, func() {
				a.say("Wrote %s. Keep it away from the mains and from the backups: with both, anyone has everything.", out)
			})
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "a new `FILE`")
	cmd.Flags().BoolVar(&replace, "replace", false, "replace a lost kit; earlier backups still need the old one")
	return cmd
}

func (a *app) backupCreate() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use: "create --to TARGET", Short: "Take a backup now", Args: takes(),
		Long:    "Have the leader take a backup, and print its ID once it has been read back. A new\ntarget gets one daily from then on. A folder is one on the leader's host.\n\n" + targetHelp,
		Example: "  regent backup create --to /mnt/backups\n  regent backup create --to 's3://acme/regent?region=eu-west-1'",
		RunE: a.call(func(ctx context.Context, c *client.Client, _ []string) error {
			d, err := destination(to)
			b := backup.Backup{State: backup.Interrupted}
			for tries := 0; err == nil && b.State == backup.Interrupted && tries < 3; tries++ {
				b, err = a.takeBackup(ctx, c, d)
			}
			if err != nil {
				return err
			} else if b.State != backup.Good {
				return fmt.Errorf("the backup failed: %s; if the target is wrong, `regent backup forget` stops further tries", b.Error)
			}
			a.note(fmt.Sprintf("stored %s in %s, and read it back", humanize.Bytes(uint64(b.Bytes)), b.Target))
			return a.print(b, func() { a.say("%s", b.ID) })
		}),
	}
	cmd.Flags().StringVar(&to, "to", "", "the `TARGET`")
	return cmd
}

func (a *app) takeBackup(ctx context.Context, c *client.Client, d backup.Destination) (backup.Backup, error) {
	b, err := client.Post[backup.Backup](ctx, c, client.Path("backups"), d)
	tell := a.everySoOften()
	for err == nil && b.FinishedAt == nil {
		tell(humanize.Bytes(uint64(b.Bytes)) + " stored so far")
		b, err = client.Get[backup.Backup](ctx, c, client.Path("backups", string(b.ID))+"?wait=1")
	}
	return b, err
}

func (a *app) backupSchedule() *cobra.Command {
	cmd := &cobra.Command{
		Use: "schedule --to TARGET", Short: "Set how often a target gets a backup, and which stay", Args: takes(),
		Long:    "Set how often a target gets a backup, and which stay. What is not given is left as\nit is. Backups from `regent backup create` are never pruned.\n\n" + targetHelp,
		Example: "  regent backup schedule --to /mnt/backups --every 1h --keep-hourly 48",
	}
	flags := cmd.Flags()
	to := flags.String("to", "", "the `TARGET`")
	every := flags.Duration("every", 0, "the time between backups, or 0 for only on request (at first 24h)")
	var t backup.Timetable
	keeps := map[string]**int{"keep-hourly": &t.KeepHourly, "keep-daily": &t.KeepDaily, "keep-monthly": &t.KeepMonthly}
	flags.Int("keep-hourly", 0, "keep the last backup of `N` hours (at first 24)")
	flags.Int("keep-daily", 0, "keep the last backup of `N` days (at first 14)")
	flags.Int("keep-monthly", 0, "keep the last backup of `N` months (at first 12)")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, _ []string) (err error) {
		if t.Destination, err = destination(*to); err != nil {
			return err
		}
		if *every%time.Second != 0 {
			return usagef("--every must be whole seconds")
		} else if flags.Changed("every") {
			t.EverySeconds = new(int(every.Seconds()))
		}
		for name, field := range keeps {
			if n, _ := flags.GetInt(name); flags.Changed(name) {
				*field = &n
			}
		}
		set, err := client.Send[backup.Target](ctx, c, http.MethodPut, client.Path("backup-targets"), t)
		if err != nil {
			return err
		}
		return a.print(set, func() { a.targetTable(set) })
	})
	return cmd
}

func (a *app) targetTable(items ...backup.Target) {
	table(a, "TARGET,EVERY,HOURLY,DAILY,MONTHLY,LAST GOOD", items, func(t backup.Target) []string {
		return []string{string(t.Address), choose(t.EverySeconds > 0, t.Every().String(), ""), strconv.Itoa(t.KeepHourly), strconv.Itoa(t.KeepDaily), strconv.Itoa(t.KeepMonthly), when(t.LastGood)}
	})
}
