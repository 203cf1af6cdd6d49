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
	Start  *link.Session     `json:"start,omitempty"`
	Stop   *link.StopRequest `json:"stop,omitempty"`
	Beyond *int64            `json:"beyond,omitempty"`
}

// Start hands a waiting runner its command, and returns once it has been tried.
func (f Folder) Start(ctx context.Context, session link.Session) error {
	return f.ask(ctx, request{Start: &session})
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
	conn, err := atSocket(f, func(path string) (net.Conn, error) { return (&net.Dialer{}).DialContext(ctx, "unix", path) })
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return ErrGone
	} else if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// A runner that ends meanwhile has answered too: the folder says how.
	_ = json.NewEncoder(conn).Encode(r)
	_, _ = io.Copy(io.Discard, conn)
	return ctx.Err()
}

func (f Folder) listen() (*net.UnixListener, error) {
	_ = os.Remove(f.path(socketFile)) // of a runner that died before it was given a command
	listener, err := atSocket(f, func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path})
	})
	if err == nil {
		listener.SetUnlinkOnClose(false)
	}
	return listener, err
}

// atSocket reaches the socket through an open descriptor if its path is too
// long, which Linux allows.
func atSocket[T any](f Folder, use func(path string) (T, error)) (none T, _ error) {
	if path := f.path(socketFile); len(path) <= MaxSocketPath {
		return use(path)
	}
	dir, err := os.Open(string(f))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketFile))
}
