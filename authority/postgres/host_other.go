//go:build !linux

package postgres

import (
	"os"
	"syscall"
)

func through(dir *os.File, _ uintptr) string { return dir.Name() }

// EndWithParent does nothing, since only Linux can.
func EndWithParent(*syscall.SysProcAttr, syscall.Signal) {}
