package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/projects"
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
			case term.IsTerminal(int(os.Stdout.Fd())):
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

func (a *app) projectRepo() *cobra.Command {
	var location projects.Location
	change := func(method string) func(*cobra.Command, []string) error {
		return a.call(func(ctx context.Context, c *client.Client, args []string) error {
			var in any
			if method == http.MethodPut {
				location.Path = args[2]
				in = location
			}
			var project projects.Project
			if err := c.Do(ctx, method, client.Path("projects", args[0], "repositories", args[1]), in, &project); err != nil {
				return err
			}
			return a.print(project, func() { a.projectTable(project) })
		})
	}
	complete := func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		switch len(args) {
		case 0:
			return completeProject(cmd, args, typed)
		case 1:
			return completeMachine(cmd, args, typed)
		}
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	set := &cobra.Command{
		Use: "set PROJECT MACHINE PATH", Short: "Name a project's git repository on a machine", Args: takes("PROJECT", "MACHINE", "PATH"), ValidArgsFunction: complete,
		Long:    "The project's sessions then start there, and its agents get worktrees of it.\nPATH is absolute, or from the home folder on that machine.",
		Example: "  regent project repo set web laptop src/web --base main",
		RunE:    change(http.MethodPut),
	}
	set.Flags().StringVar(&location.Base, "base", "", "the `BRANCH` that worktrees start from (default: what is checked out there)")
	return noun("repo", "Say where a project's git repository is", set, &cobra.Command{
		Use: "unset PROJECT MACHINE", Short: "Forget a project's repository on a machine", Args: takes("PROJECT", "MACHINE"), ValidArgsFunction: complete,
		Example: "  regent project repo unset web laptop",
		RunE:    change(http.MethodDelete),
	})
}
