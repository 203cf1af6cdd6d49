// Package cli is the regent command: nouns, then verbs. Each noun has a file, and
// its larger verbs have files that are named after it.
//
// Results go to standard output, as a table or with --json as the API's own
// document; all else goes to standard error. Exit 0 is success, 1 failure and 2
// wrong usage.
package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
)

// app is what all commands share.
type app struct {
	stdout, stderr io.Writer
	json           bool
	parsed         bool // the command line was accepted
}

// usageError is a command line that is wrong in a way that cobra cannot see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitCode ends the process with a session's own code, and no message.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Main runs one command line and returns its exit code.
func Main(args []string) int {
	a := &app{stdout: os.Stdout, stderr: os.Stderr}
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	a.note(err.Error())
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted && cmd.GroupID != groupDaemons {
		a.note("set REGENT_CA_FILE to a copy of ca.pem from a main's data folder")
	}
	if _, wrong := errors.AsType[usageError](err); wrong || !a.parsed {
		fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

const (
	groupWork    = "work"
	groupManage  = "manage"
	groupDaemons = "daemons"
)

func (a *app) root() *cobra.Command {
	root := noun("regent", "Run terminal sessions on your machines, through the loss of any main")
	root.Long = root.Short + `.

Commands find the cluster through REGENT_URL (the mains, separated by commas),
REGENT_TOKEN and REGENT_CA_FILE, or else what 'regent login' has saved.`
	root.Example = `  regent demo
  regent run -- make test
  regent cluster status`
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlag)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON for scripts")
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
			root.AddCommand(cmd)
		}
	}
	group(groupWork, "Work:",
		a.run(),
		a.attach(),
		a.portForward(),
		a.session(),
		a.agent(),
		a.schedule(),
		a.publish(),
		a.unpublish(),
		a.site(),
		a.project(),
		a.secret(),
		a.inbox(),
	)
	group(groupManage, "Manage:",
		a.cluster(),
		a.machine(),
		a.person(),
		a.token(),
		a.login(),
		a.logout(),
		a.whoami(),
		a.audit(),
		a.webhook(),
		a.doctor(),
		a.profile(),
		a.dns(),
		a.backup(),
		a.restore(),
		a.activate(),
		a.qualify(),
	)
	group(groupDaemons, "Daemons:",
		a.main(),
		a.broker(),
		a.demo(),
	)
	root.AddCommand(a.version(), a.runner(), a.worktree(), a.standIn())
	return root
}

// noun returns a command that only holds verbs.
func noun(name, short string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			cmd.SetOut(cmd.ErrOrStderr())
			cmd.HelpFunc()(cmd, nil)
			return exitCode(2)
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
		}
		return usagef("unknown command %q", args[0])
	}
	cmd.AddCommand(verbs...)
	return cmd
}

// do makes fn a command's action. Its context ends at SIGINT or SIGTERM, and a
// second signal ends the process.
func (a *app) do(fn func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.parsed = true
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop)
		return fn(ctx, args)
	}
}

// call is do for a command that talks to the cluster.
func (a *app) call(fn func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return a.do(func(ctx context.Context, args []string) error {
		c, err := client.FromEnv()
		if err != nil {
			return err
		}
		defer c.KeepLogin()
		return fn(ctx, c, args)
	})
}

// takes requires the named arguments. Those in brackets may be left out.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		for i, name := range names {
			if !strings.HasPrefix(name, "[") && (i >= len(args) || strings.TrimSpace(args[i]) == "") {
				return fmt.Errorf("%s is missing", name)
			}
		}
		return nil
	}
}

// optional returns the only argument, if there is one.
func optional(args []string) string { return strings.Join(args, "") }

// hasStatus reports whether err is a refusal with that status.
func hasStatus(err error, status int) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Status == status
}
