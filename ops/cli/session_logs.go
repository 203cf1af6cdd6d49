package cli

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/regent/regent/broker/screen"
	"github.com/regent/regent/ops/client"
)

func (a *app) sessionLogs() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use: "logs SESSION", Aliases: []string{"output"}, Short: "Print what a session has printed", Args: takes("SESSION"), ValidArgsFunction: completeSession,
		Example: "  regent session logs -f k3x7q2mfw5a4zt6b",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			if !a.json {
				err := a.copyOutput(ctx, c, args[0], follow)
				if follow && ctx.Err() != nil {
					return nil //nolint:nilerr // Ctrl-C is how following ends
				}
				return err
			}
			if follow { // one document, of no more than is kept
				if _, err := c.AwaitEnd(ctx, args[0], a.note); err != nil {
					return err
				}
			}
			var text bytes.Buffer
			if err := c.CopyOutput(ctx, args[0], false, &text, a.note); err != nil {
				return err
			}
			return a.print(map[string]string{"output": text.String()}, nil)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the session ends")
	return cmd
}

func (a *app) copyOutput(ctx context.Context, c *client.Client, id string, follow bool) error {
	if toTerminal() {
		return c.CopyOutput(ctx, id, follow, &shownOnly{w: a.stdout}, a.note)
	}
	plain := &plainLines{w: a.stdout}
	return errors.Join(c.CopyOutput(ctx, id, follow, plain, a.note), plain.flush())
}

// shownOnly keeps a session's old questions from this terminal, whose answers
// would land at the next prompt.
type shownOnly struct {
	w      io.Writer
	filter screen.Filter
}

func (s *shownOnly) Write(data []byte) (int, error) {
	_, shown := s.filter.Feed(data)
	_, err := s.w.Write(shown)
	return len(data), err
}

// plainLines undoes a terminal's CRLF, so that a pipe gets what the command wrote.
type plainLines struct {
	w    io.Writer
	held []byte // a final CR, whose LF may come with the next write
}

func (p *plainLines) Write(data []byte) (int, error) {
	text, cut := bytes.CutSuffix(append(p.held, data...), []byte("\r"))
	if p.held = nil; cut {
		p.held = []byte("\r")
	}
	_, err := p.w.Write(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	return len(data), err
}

func (p *plainLines) flush() error {
	_, err := p.w.Write(p.held)
	return err
}
