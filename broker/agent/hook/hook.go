// Package hook is `regent hook`, which an agent runs at every step. It hands its
// input to the session's runner, which redacts it and appends it to the spool. So
// it needs no broker and no main, and whatever goes wrong, it prints nothing and
// exits with 0.
//
// It runs from init, because setting up the rest of the program takes four times
// as long as a hook. Go initialises a package as soon as its imports are ready,
// so this one must import nothing beyond what package os does.
package hook

import (
	"errors"
	"io"
	"os"
	"syscall"
)

const (
	// Variable names the folder of the socket. Each attempt has its own, so a late
	// hook cannot reach the next.
	Variable = "REGENT_AGENT"
	// Socket is the socket's name in that folder.
	Socket = "hook.sock"
	// MaxInput is far above any prompt or tool call.
	MaxInput = 8 << 20
	// patienceSeconds is how long a stuck runner can hold up an agent.
	patienceSeconds = 5
)

// Kind starts a call. Four bytes of length follow, and the input. The runner
// sends one byte once it has taken that in, and then the reply.
type Kind byte

// The kinds of call.
const (
	Event   Kind = 'e'
	Publish Kind = 'p'
)

func init() {
	if len(os.Args) == 2 && os.Args[1] == "hook" {
		if input, err := io.ReadAll(io.LimitReader(os.Stdin, MaxInput+1)); err == nil && len(input) <= MaxInput {
			reply, _ := Call(Event, input) // with no reply, the agent goes on as if it had no hook
			_, _ = os.Stdout.Write(reply)
		}
		_, _ = io.Copy(io.Discard, os.Stdin) // or the agent would write to a broken pipe
		os.Exit(0)
	}
}

// Call gives input to the runner of this process's session, and returns its reply.
// It changes the working directory, since the socket's path may be too long to dial.
func Call(kind Kind, input []byte) ([]byte, error) {
	if err := os.Chdir(os.Getenv(Variable)); err != nil {
		return nil, err
	}
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	conn := os.NewFile(uintptr(fd), Socket)
	defer conn.Close()
	limit := func(option int, to syscall.Timeval) error {
		return syscall.SetsockoptTimeval(fd, syscall.SOL_SOCKET, option, &to)
	}
	patience := syscall.Timeval{Sec: patienceSeconds}
	if err := errors.Join(limit(syscall.SO_SNDTIMEO, patience), limit(syscall.SO_RCVTIMEO, patience), syscall.Connect(fd, &syscall.SockaddrUnix{Name: Socket})); err != nil {
		return nil, err
	}
	n := len(input)
	if _, err := conn.Write(append([]byte{byte(kind), byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}, input...)); err != nil {
		return nil, err
	}
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return nil, err
	}
	_ = limit(syscall.SO_RCVTIMEO, syscall.Timeval{}) // a person may take their time; it fails only once the runner has hung up
	return io.ReadAll(conn)
}
