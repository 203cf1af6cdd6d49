package runner

import (
	"errors"
	"os"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"
)

// tree is a command and every process that descends from it. The runner adopts
// those whose parent has ended, so none leaves by a fork or a new process group.
type tree struct {
	root   int
	exited chan syscall.WaitStatus // the command's own end
	empty  chan struct{}           // closed when no process is left
}

// watchTree reaps all of the runner's children from now on.
func watchTree(root int) *tree {
	t := &tree{root, make(chan syscall.WaitStatus, 1), make(chan struct{})}
	go func() {
		defer close(t.empty)
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, 0, nil)
			if pid == root {
				offer(t.exited, status)
			} else if err != nil && !errors.Is(err, syscall.EINTR) {
				endStrays(root)
				return
			}
		}
	}()
	return t
}

// signal reaches parents before their children, so a wrapper is not left to
// react to its child's end as if nobody had asked it to stop.
func (t *tree) signal(signals ...syscall.Signal) {
	pids, err := process.Pids()
	if err != nil {
		_ = syscall.Kill(-t.root, signals[0])
	}
	children := map[int32][]int32{}
	for _, pid := range pids {
		if parent, err := (&process.Process{Pid: pid}).Ppid(); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	for queue := children[int32(os.Getpid())]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		for _, sig := range signals {
			_ = syscall.Kill(int(queue[0]), sig) // it may have ended meanwhile
		}
	}
}
