//go:build !linux

package runner

import "syscall"

func becomeParent() error { return nil }

func endWithRunner(*syscall.SysProcAttr) {}

// endStrays stands in for adoption, which only Linux offers. It finds the
// orphans that stayed in the command's process group.
func endStrays(group int) { _ = syscall.Kill(-group, syscall.SIGKILL) }
