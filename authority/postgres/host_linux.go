package postgres

import (
	"fmt"
	"os"
	"syscall"
)

// through names an open folder by its descriptor. Such a path is short enough
// for a socket, and works for an account that may not enter the folders above.
func through(_ *os.File, fd uintptr) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }

// EndWithParent has a child sent signal when the thread that started it ends.
func EndWithParent(attr *syscall.SysProcAttr, signal syscall.Signal) { attr.Pdeathsig = signal }
