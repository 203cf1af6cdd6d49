package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/regent/regent/broker/link"
)

const socketFile = "runner.sock"

// MaxSocketPath is the longest path of a Unix socket on Linux and macOS alike.
const MaxSocketPath = 103

// ErrGone means that no runner listens in the folder.
var ErrGone = errors.New("the session's runner is not running")

// request is the one message of a connection. The runner answers by closing it,
// and an empty request is answered only when the runner ends.
type request struct {
	Stop   *link.StopRequest `json:"stop,omitempty"`
	Beyond *int64            `json:"beyond,omitempty"`
	// These two are the terminal's, which does reply.
	Attach *link.Attachment `json:"attach,omitempty"`
	Send   *link.Input      `json:"send,omitempty"`
	// These are an agent's.
	Stored *int64        `json:"stored,omitempty"`
	Tell   *link.Message `json:"tell,omitempty"`
	Answer *link.Verdict `json:"answer,omitempty"`
}

// Stop asks the command to end, and has it killed after the grace period.
func (f Folder) Stop(ctx context.Context, stop link.StopRequest) error {
	return f.ask(ctx, request{Stop: &stop})
}

// AwaitOutput returns once there is output beyond offset, or the runner ends.
func (f Folder) AwaitOutput(ctx context.Context, offset int64) error {
	return f.ask(ctx, request{Beyond: &offset})
}

// AwaitEnd returns once the runner has ended.
func (f Folder) AwaitEnd(ctx context.Context) error { return f.ask(ctx, request{}) }

func (f Folder) ask(ctx context.Context, r request) error {
	conn, err := dial(ctx, f.path(socketFile))
	if err != nil {
		return err
	}
	_, err = exchange(ctx, conn, r)
	return err
}

func exchange(ctx context.Context, conn net.Conn, message any) (reply []byte, _ error) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// A runner that ends meanwhile has answered too: the folder says how.
	_ = json.NewEncoder(conn).Encode(message)
	reply, _ = io.ReadAll(conn)
	return reply, ctx.Err()
}

func dial(ctx context.Context, socket string) (net.Conn, error) {
	conn, err := atSocket(socket, func(path string) (net.Conn, error) { return (&net.Dialer{}).DialContext(ctx, "unix", path) })
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrGone
	}
	return conn, err
}

func listen(socket string) (*net.UnixListener, error) {
	listener, err := atSocket(socket, func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path})
	})
	if err == nil {
		listener.SetUnlinkOnClose(false)
	}
	return listener, err
}

// atSocket reaches the socket through an open descriptor if its path is too
// long, which Linux allows.
func atSocket[T any](socket string, use func(path string) (T, error)) (none T, _ error) {
	if len(socket) <= MaxSocketPath {
		return use(socket)
	}
	dir, err := os.Open(filepath.Dir(socket))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(socket)))
}
