package doctor

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/regent/regent/authority/postgres"
)

// minOpenFiles is what a main needs for a thousand machines and their visitors.
const minOpenFiles = 4096

// Host examines this computer, and whether it could listen at the given addresses.
func (r *Report) Host(ctx context.Context, listen []string) {
	r.run(ctx, "prerequisites", func(context.Context) (string, error) {
		for _, needed := range [][2]string{{"tmux", "a broker"}, {"git", "a broker's worktrees"}} {
			if _, err := exec.LookPath(needed[0]); err != nil {
				r.add(Warning, "If this host is to run sessions, install "+needed[0]+".", "%s is not installed here, and is needed for %s", needed[0], needed[1])
			}
		}
		if !postgres.Installed() {
			r.add(Warning, "If this host is to run a main without --database-url, install the postgresql package.", "PostgreSQL's server is not installed here")
		}
		var files syscall.Rlimit
		err := os.NewSyscallError("getrlimit", syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
		if err == nil && files.Cur < minOpenFiles {
			r.add(Warning, "Raise LimitNOFILE in the unit, or `ulimit -Hn`.", "a process may open only %d files", files.Cur)
		}
		return "tmux, git and PostgreSQL are installed here", err
	})
	if len(listen) == 0 {
		return
	}
	r.run(ctx, "ports", func(ctx context.Context) (string, error) {
		for _, address := range listen {
			if port, err := (&net.ListenConfig{}).Listen(ctx, "tcp", strings.TrimSpace(address)); err != nil {
				r.add(Problem, "Give HOST:PORT with an address of this host, and stop what uses it. A port below 1024 needs CAP_NET_BIND_SERVICE.", "%v", err)
			} else {
				_ = port.Close()
			}
		}
		return fmt.Sprintf("this host can listen at %s", strings.Join(listen, " and ")), nil
	})
}

// NoCluster notes that there is none to examine.
func (r *Report) NoCluster() {
	r.Findings = append(r.Findings, Finding{"cluster", Skipped, "none is configured", "Run `regent login URL`, or set REGENT_URL."})
}
