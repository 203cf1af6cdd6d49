//go:build !linux

package postgres

import (
	"os"
	"syscall"
)

func through(dir *os.File, _ uintptr) string { return dir.Name() }

func endWithParent(*syscall.SysProcAttr) {}
