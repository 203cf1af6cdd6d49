package restore_test

import (
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/regent/regent/ops/regenttest"
)

// stepper runs the real binary, and has the kernel hold it before each of some
// system calls until the test has looked. See seccomp_unotify(2).
type stepper struct {
	t        *testing.T
	cmd      *exec.Cmd
	log      string
	listener int
	exited   chan struct{}
}

// step is one call that is being held. It goes ahead unless the test says otherwise.
type step struct {
	call  int
	file  string // of a call that takes a descriptor
	fails syscall.Errno
	hangs bool
}

// The kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	notice struct {
		id            uint64
		thread, flags uint32
		call, arch    int32
		address       uint64
		args          [6]uint64
	}
	answer struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
)

func startStepper(t *testing.T, argv, env []string, calls ...uint32) *stepper {
	s := &stepper{t: t, cmd: exec.Command(argv[0], argv[1:]...), log: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(s.log)
	require.NoError(t, err)
	defer log.Close()
	s.cmd.Env, s.cmd.Stdout, s.cmd.Stderr = env, log, log
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		defer close(s.exited)
		runtime.LockOSThread() // for good: the filter is this thread's, and its child's
		err := s.filter(calls)
		if err == nil {
			err = s.cmd.Start()
		}
		if started <- err; err == nil {
			_ = s.cmd.Wait()
		}
	}()
	require.NoError(t, <-started)
	t.Cleanup(func() {
		s.crash()
		unix.Close(s.listener)
		assert.NotContains(t, s.output(), "DATA RACE")
	})
	return s
}

func (s *stepper) filter(calls []uint32) error {
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for _, call := range calls {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 1}, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if s.listener = int(fd); errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	return nil
}

// steps yields each held call, until the process ends or done is true. The call
// at which a loop breaks stays held.
func (s *stepper) steps(done func() bool) iter.Seq[*step] {
	return func(yield func(*step) bool) {
		for deadline := time.Now().Add(regenttest.Patience); !s.ended() && !done(); {
			if time.Now().After(deadline) {
				s.t.Fatalf("gave up waiting for %v, which has printed:\n%s", s.cmd.Args, s.output())
			}
			var n notice
			waiting := []unix.PollFd{{Fd: int32(s.listener), Events: unix.POLLIN}}
			if _, err := unix.Poll(waiting, 20); err != nil || waiting[0].Revents&unix.POLLIN == 0 || !s.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) {
				continue
			}
			held := step{call: int(n.call)}
			held.file, _ = os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", n.thread, n.args[0]))
			switch {
			case !yield(&held):
				return
			case held.fails != 0:
				s.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer{id: n.id, errno: -int32(held.fails)}))
			case !held.hangs:
				s.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}))
			}
		}
	}
}

// ioctl fails if a signal has interrupted the held call, which is then made again.
func (s *stepper) ioctl(request uintptr, arg unsafe.Pointer) bool {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(s.listener), request, uintptr(arg)); errno != unix.EINTR {
			return errno == 0
		}
	}
}

func (s *stepper) ended() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *stepper) crash() {
	_ = s.cmd.Process.Kill()
	<-s.exited
}

func (s *stepper) output() string {
	log, err := os.ReadFile(s.log)
	require.NoError(s.t, err)
	return string(log)
}

// crashAtNew kills the process in the first state that seen lacks, and adds it.
func (s *stepper) crashAtNew(seen map[string]bool, state func(*step) string, done func() bool) (crashed bool) {
	for held := range s.steps(done) {
		if now := state(held); !seen[now] {
			seen[now] = true
			s.crash()
			return true
		}
	}
	return false
}

func never() bool { return false }
