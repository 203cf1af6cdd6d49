package broker

import "golang.org/x/sys/unix"

// hideEnvironment closes this process's environment and memory, in /proc and to
// debuggers, to sessions that share its account.
func hideEnvironment() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
