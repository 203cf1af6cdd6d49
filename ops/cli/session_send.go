package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/terminals"
)

// sendChunk fits a request's body once encoded.
const sendChunk = 512 << 10

func (a *app) sessionSend() *cobra.Command {
	var noEnter, takeover bool
	cmd := &cobra.Command{
		Use: "send SESSION [TEXT]", Short: "Type into a session", Args: takes("SESSION", "[TEXT]"), ValidArgsFunction: completeSession,
		Long: `Type TEXT and then Enter. Without TEXT, type standard input exactly as it is.
Each is typed once, also across a failover.`,
		Example: `  regent session send k3x7q2mfw5a4zt6b 'make test'
  printf '\003' | regent session send k3x7q2mfw5a4zt6b    # Ctrl-C`,
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) (err error) {
			var total terminals.Sent
			send := func(data []byte, enter bool) error {
				sent, err := client.Post[terminals.Sent](ctx, c, client.Path("sessions", args[0], "input"), terminals.Input{Data: data, Enter: enter, Takeover: takeover})
				if err != nil && total.Bytes > 0 {
					return fmt.Errorf("after the first %d bytes: %w", total.Bytes, err)
				}
				total.Bytes += sent.Bytes
				return err
			}
			if len(args) > 1 {
				err = send([]byte(args[1]), !noEnter)
			} else {
				err = sendStdin(ctx, send)
			}
			if err != nil {
				return err
			}
			return a.print(total, func() {})
		}),
	}
	cmd.Flags().BoolVarP(&noEnter, "no-enter", "n", false, "do not press Enter after TEXT")
	cmd.Flags().BoolVar(&takeover, "takeover", false, "type even if somebody else is writing, who then only watches")
	return cmd
}

func sendStdin(ctx context.Context, send func(data []byte, enter bool) error) error {
	if atTerminal() {
		return usagef("TEXT is missing; give it, or pipe it in")
	}
	for buffer := make([]byte, sendChunk); ctx.Err() == nil; {
		n, err := os.Stdin.Read(buffer)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := send(buffer[:n], false); err != nil {
			return err
		}
	}
	return ctx.Err()
}
