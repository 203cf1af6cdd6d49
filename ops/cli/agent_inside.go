package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/regent/regent/broker/agent"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/worktree"
	"github.com/regent/regent/ops/demo/standin"
	"github.com/regent/regent/publishing/sites"
)

// askToPublish is `regent publish` for an agent.
func (a *app) askToPublish(typed string, f siteFlags) error {
	hostname, err := sites.ParseHostname(typed)
	switch {
	case err != nil:
		return err
	case f.Port < 1 || f.Port > math.MaxUint16:
		return usagef("--port must be from 1 to 65535")
	case f.Machine != "" || len(f.Allow) > 0 || f.OwnCertificate:
		return usagef("an agent can give only --port and --public, and the port is its own machine's")
	}
	asked := link.Publication{Hostname: string(hostname), Port: uint16(f.Port), Public: f.Public}
	if err := agent.AskToPublish(asked); err != nil {
		return fmt.Errorf("cannot ask through this agent's session: %w", err)
	}
	return a.print(asked, func() {
		a.say("Asked to publish port %d at %s. Nothing is published until a person allows it in Regent's Inbox.", f.Port, hostname)
	})
}

// worktree is what a broker and a runner start, to run git as a session's account.
func (a *app) worktree() *cobra.Command {
	return &cobra.Command{Use: "worktree", Hidden: true, RunE: a.do(func(context.Context, []string) error {
		if atTerminal() {
			return errors.New("this is the broker's own command; `regent session changes` shows a worktree")
		}
		return worktree.Serve(os.Stdin, a.stdout)
	})}
}

// standIn is what the demo has in place of Claude Code.
func (a *app) standIn() *cobra.Command {
	return &cobra.Command{Use: "stand-in-agent", Hidden: true, DisableFlagParsing: true, RunE: func(_ *cobra.Command, args []string) error {
		a.parsed = true
		launch, err := standin.AsClaude(args)
		if err != nil {
			return err
		}
		return launch.Run()
	}}
}
