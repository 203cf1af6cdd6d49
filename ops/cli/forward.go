package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/sessions"
)

func (a *app) portForward() *cobra.Command {
	return &cobra.Command{
		Use: "port-forward SESSION [LOCAL:]PORT", Short: "Reach a session's port from here", Args: takes("SESSION", "PORT"), ValidArgsFunction: completeSession,
		Long: `Listen on 127.0.0.1, and carry each connection to PORT on the loopback of the
session's machine, until Ctrl-C or the session's end. LOCAL is PORT unless given;
0 picks a free one. A failover resets open connections, and holds new ones.`,
		Example: `  regent port-forward k3x7q2mfw5a4zt6b 3000
  regent port-forward k3x7q2mfw5a4zt6b 8080:3000`,
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			local, remote, err := parsePorts(args[1])
			if err != nil {
				return err
			}
			session, err := client.Get[sessions.Session](ctx, c, client.Path("sessions", args[0]))
			if err != nil {
				return err
			} else if session.State.Final() {
				return fmt.Errorf("session %s has ended", session.ID)
			}
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: local})
			if err != nil {
				return fmt.Errorf("%w; choose another with LOCAL:%d", err, remote)
			}
			defer listener.Close()
			address := listener.Addr().String()
			err = a.print(map[string]any{"address": address, "port": remote}, func() { a.say("Forwarding %s to port %d on %s.", address, remote, session.Machine) })
			if err != nil {
				return err
			}
			return a.forwardAll(ctx, c, listener, session.ID, remote)
		}),
	}
}

func (a *app) forwardAll(interrupt context.Context, c *client.Client, listener *net.TCPListener, id string, port int) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	// Connections that are open when the session ends may finish.
	accepting, stop := context.WithCancelCause(interrupt)
	defer stop(nil)
	context.AfterFunc(accepting, func() { listener.Close() })
	serving.Go(func() {
		_, err := c.AwaitEnd(accepting, id, a.note)
		stop(cmp.Or(err, fmt.Errorf("session %s has ended", id)))
	})
	for {
		conn, err := listener.AcceptTCP()
		if interrupt.Err() != nil {
			return nil
		} else if err != nil {
			return cmp.Or(context.Cause(accepting), err)
		}
		serving.Go(func() {
			switch err := c.Forward(interrupt, id, port, conn); {
			case hasStatus(err, http.StatusForbidden):
				stop(err)
			case err != nil && !errors.Is(err, client.ErrBroken) && interrupt.Err() == nil: // browsers break connections all the time
				a.note(err.Error())
			}
		})
	}
}

func parsePorts(text string) (local, remote int, _ error) {
	first, second, both := strings.Cut(strings.TrimSpace(text), ":")
	from, localErr := strconv.ParseUint(cmp.Or(first, "0"), 10, 16)
	to, remoteErr := strconv.ParseUint(choose(both, second, first), 10, 16)
	if localErr != nil || remoteErr != nil || to == 0 {
		return 0, 0, usagef("%q is not PORT or LOCAL:PORT, with ports from 1 to 65535", text)
	}
	return int(from), int(to), nil
}
