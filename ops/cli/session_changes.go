package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/sessions"
)

func (a *app) sessionChanges() *cobra.Command {
	cmd := &cobra.Command{
		Use: "changes SESSION", Short: "Show what a session has changed in its worktree", Args: takes("SESSION"), ValidArgsFunction: completeSession,
		Long:    "Print the diff of a session's worktree against its merge base: what is committed,\nwhat is not, and new files.",
		Example: "  regent session changes k3x7q2mfw5a4zt6b\n  regent session changes k3x7q2mfw5a4zt6b --stat",
	}
	stat := cmd.Flags().Bool("stat", false, "only count each file's lines")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		changes, err := client.Get[sessions.Changes](ctx, c, client.Path("sessions", args[0], "changes"))
		if err != nil {
			return err
		}
		return a.print(changes, func() {
			a.progress("%s on %s, against %s (%.10s)", changes.Worktree, changes.Branch, changes.Base, changes.MergeBase)
			switch {
			case len(changes.Files) == 0:
				a.progress("Nothing has changed.")
			case *stat:
				table(a, "ADDED,REMOVED,FILE", changes.Files, func(f link.ChangedFile) []string {
					return []string{choose(f.Binary, "binary", fmt.Sprint(f.Added)), choose(f.Binary, "", fmt.Sprint(f.Removed)), f.Path}
				})
			case toTerminal():
				fmt.Fprint(a.stdout, printable(changes.Patch, "\n\t"))
			default:
				_, _ = io.WriteString(a.stdout, changes.Patch)
			}
			if changes.Truncated {
				a.note("this is only the start of the changes; git shows the rest in the worktree")
			}
		})
	})
	return cmd
}
