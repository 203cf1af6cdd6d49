package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/sessions"
)

// escapeKey is Ctrl-], the one key that attach keeps for itself.
const escapeKey = 0x1d

var errDetached = errors.New("detached")

func (a *app) attach() *cobra.Command {
	var view, takeover bool
	cmd := &cobra.Command{
		Use: "attach SESSION", Short: "Work in a session's terminal", Args: takes("SESSION"), ValidArgsFunction: completeSession,
		Long: `Work in a session's terminal. One person writes, and any number watch.
A failover only pauses this. If the session ends, exit with its code.

  Ctrl-] d        detach, and leave the session running
  Ctrl-] t        take over from the writer
  Ctrl-] r        redraw the screen
  Ctrl-] Ctrl-]   type Ctrl-] itself`,
		Example: `  regent attach k3x7q2mfw5a4zt6b
  regent attach --view k3x7q2mfw5a4zt6b`,
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			mode := client.Write
			switch {
			case view && takeover:
				return usagef("--view and --takeover exclude each other")
			case view:
				mode = client.View
			case takeover:
				mode = client.Takeover
			}
			return a.leave(ctx, c, args[0], a.work(ctx, c, args[0], mode))
		}),
	}
	cmd.Flags().BoolVar(&view, "view", false, "only watch")
	cmd.Flags().BoolVar(&takeover, "takeover", false, "write, even if somebody else is")
	return cmd
}

// work returns nil if the session ended.
func (a *app) work(ctx context.Context, c *client.Client, id string, mode client.Mode) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	terminal := c.Terminal(id, mode, localSize())
	keyboard := atTerminal()
	out := &display{app: a, terminal: terminal, tty: toTerminal(), mustWrite: !keyboard && mode != client.View}
	if keyboard {
		// Until there is a screen, Ctrl-C still gives up.
		out.begin = func() error {
			before, err := term.MakeRaw(int(os.Stdin.Fd()))
			out.end = func() { _ = term.Restore(int(os.Stdin.Fd()), before) }
			go func() { end(readKeys(terminal)) }() // a read of the keyboard ends only with the process
			return err
		}
	} else if mode != client.View {
		go pipeInput(ctx, terminal)
	}
	defer out.close()
	defer followSize(terminal)()
	err := terminal.Run(ctx, out)
	if ctx.Err() != nil {
		return errDetached
	}
	return err
}

// leave says how an attachment ended.
func (a *app) leave(ctx context.Context, c *client.Client, id string, err error) error {
	if errors.Is(err, errDetached) {
		a.note(fmt.Sprintf("detached; come back with `regent attach %s`", id))
		return nil
	} else if err != nil {
		return err
	}
	session, err := client.Get[sessions.Session](ctx, c, client.Path("sessions", id))
	if err != nil {
		return err
	}
	if session.ExitCode != nil {
		a.note(fmt.Sprintf("session %s %s", session.ID, describeState(session)))
	}
	return a.outcome(session)
}

// followSize passes on each change of the window's size, until it is stopped.
func followSize(terminal *client.Terminal) (stop func()) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	var following sync.WaitGroup
	following.Go(func() {
		for range resized {
			terminal.Resize(localSize())
		}
	})
	return func() {
		signal.Stop(resized)
		close(resized)
		following.Wait()
	}
}

// localSize is zero if there is no terminal.
func localSize() link.Size {
	columns, rows, _ := term.GetSize(int(os.Stdout.Fd()))
	return link.Size{Columns: min(columns, link.MaxSide), Rows: min(rows, link.MaxSide)}
}

// readKeys returns when the user detaches, or their terminal has gone.
func readKeys(terminal *client.Terminal) error {
	buffer, escaped := make([]byte, link.MaxData), false
	var typed []byte
	for {
		n, err := os.Stdin.Read(buffer)
		detach := err != nil
		typed = typed[:0]
		for _, key := range buffer[:n] {
			switch {
			case detach:
			case !escaped && key == escapeKey:
				escaped = true
				continue
			case !escaped || key == escapeKey:
				typed = append(typed, key)
			case key == 'd':
				detach = true
			case key == 't':
				terminal.TakeOver()
			case key == 'r':
				terminal.Repaint()
			default:
				typed = append(typed, escapeKey, key)
			}
			escaped = false
		}
		if len(typed) > 0 {
			terminal.Type(typed)
		}
		if detach {
			return errDetached
		}
	}
}

// pipeInput types standard input as it is. A program cannot see an outage, so
// its input waits for the next connection.
func pipeInput(ctx context.Context, terminal *client.Terminal) {
	buffer := make([]byte, link.MaxData)
	for {
		n, err := os.Stdin.Read(buffer)
		if err != nil {
			return
		}
		terminal.Await(ctx)
		terminal.Type(buffer[:n])
	}
}
