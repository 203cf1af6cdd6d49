package runner

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// becomeParent makes this process adopt its orphaned descendants. The command
// is to be started from the calling goroutine, as it ends with that one's thread.
func becomeParent() error {
	runtime.LockOSThread()
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// endWithRunner keeps a command that is reported lost from running on beside
// its next attempt.
func endWithRunner(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

func endStrays(int) {}
