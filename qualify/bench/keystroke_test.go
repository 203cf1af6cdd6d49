package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
)

const (
	keystrokes = 1000
	// keyPause lets every process on the way fall asleep again, as between a person's keys.
	keyPause = 2 * time.Millisecond

	// What another session on the same machine does meanwhile.
	quiet, flood, watchedFlood = "quiet", "beside a flood", "beside a watched flood"

	echoScript  = `stty raw -echo; printf READY; exec cat`
	floodScript = `exec yes READY and a line of ordinary length, such as a build might print`
)

// remote is a way to run a script in tmux and attach to it.
type remote struct {
	name  string
	start func(script string) (attach *exec.Cmd, stop func())
}

// BenchmarkKeystroke times a key from the client's terminal, to a program that
// echoes it, and back.
func BenchmarkKeystroke(b *testing.B) {
	remotes := []remote{overSSH(b), attachTo(b, regenttest.Start(b, regenttest.Options{Mains: 3, Brokers: 1}))}
	for _, load := range []string{quiet, flood, watchedFlood} {
		b.Run(load, func(b *testing.B) {
			theirs, ours := remotes[0].echo(b, load), remotes[1].echo(b, load)
			atMost(b, "keystroke, "+load+": median", ours.median(), theirs.median(), 2)
			fmt.Printf("%-62s Regent %9.2f ms   ssh   %9.2f ms\n", "keystroke, "+load+": 99th percentile",
				ours[keystrokes*99/100].Seconds()*1000, theirs[keystrokes*99/100].Seconds()*1000)
		})
	}
}

func (r remote) echo(b *testing.B, load string) series {
	if load != quiet {
		attach, stop := r.start(floodScript)
		defer stop()
		screen, detach := onTerminal(b, attach)
		if load == watchedFlood {
			defer detach()
			go func() { _, _ = io.Copy(io.Discard, screen) }()
		} else {
			detach()
		}
	}
	attach, stop := r.start(echoScript)
	defer stop()
	screen, detach := onTerminal(b, attach)
	defer detach()
	return measure("keystroke, "+load+": "+r.name, keystrokes, func() time.Duration {
		time.Sleep(keyPause)
		began := time.Now()
		_, err := screen.WriteString("~")
		require.NoError(b, err)
		readUntil(b, screen, "~")
		return time.Since(began)
	})
}

// onTerminal runs a client until it shows its session.
func onTerminal(b *testing.B, cmd *exec.Cmd) (screen *os.File, detach func()) {
	cmd.Env = append(cmd.Environ(), "TERM=xterm-256color")
	screen, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 120, Rows: 40})
	require.NoError(b, err)
	readUntil(b, screen, "READY")
	return screen, func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		screen.Close()
	}
}

func readUntil(b *testing.B, screen io.Reader, text string) {
	var seen []byte
	for buffer := make([]byte, 512); !bytes.Contains(seen, []byte(text)); {
		n, err := screen.Read(buffer)
		require.NoError(b, err, "%q", seen)
		seen = append(seen, buffer[:n]...)
	}
}

func attachTo(b *testing.B, c *regenttest.Cluster) remote {
	return remote{"regent attach", func(script string) (*exec.Cmd, func()) {
		id := c.Launch("sh", "-c", script).ID
		return c.Command(b.Context(), "attach", id), func() {
			c.MustRegent("session", "stop", id)
			c.AwaitSession(id, "exited")
		}
	}}
}

func mustRun(b *testing.B, program string, args ...string) {
	out, err := exec.Command(program, args...).CombinedOutput()
	require.NoError(b, err, "%s", out)
}

// startSSHD starts one that only this benchmark can reach. The function that it
// returns gives the command line of a client with more options.
func startSSHD(b *testing.B) (client func(options ...string) []string) {
	dir, address := b.TempDir(), regenttest.Loopback(regenttest.Ports(b))
	hostKey, userKey := filepath.Join(dir, "host"), filepath.Join(dir, "user")
	for _, key := range []string{hostKey, userKey} {
		mustRun(b, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	}
	if os.Getuid() == 0 {
		require.NoError(b, os.MkdirAll("/run/sshd", 0o755)) // where it drops its rights
	}
	program, _ := exec.LookPath("sshd")
	sshd := exec.CommandContext(b.Context(), cmp.Or(program, "/usr/sbin/sshd"), "-D", "-f", os.DevNull, "-h", hostKey, "-o", "ListenAddress="+address,
		"-o", "AuthorizedKeysFile="+userKey+".pub", "-o", "AuthenticationMethods=publickey", "-o", "StrictModes=no", "-o", "PidFile=none", "-o", "UsePAM=yes")
	sshd.Cancel = func() error { return sshd.Process.Signal(syscall.SIGTERM) }
	require.NoError(b, sshd.Start())
	b.Cleanup(func() { _ = sshd.Wait() })
	regenttest.Await(b, "sshd listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return func(options ...string) []string {
		return slices.Concat([]string{"ssh", "-F", os.DevNull, "-i", userKey, "-o", "IdentityAgent=none", "-o", "BatchMode=yes",
			"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=" + os.DevNull}, options, []string{"ssh://" + address})
	}
}

// overSSH starts an sshd and a tmux server.
func overSSH(b *testing.B) remote {
	// Newer versions delay keystrokes on purpose.
	ssh := startSSHD(b)("-tt", "-e", "none", "-o", "IgnoreUnknown=ObscureKeystrokeTiming", "-o", "ObscureKeystrokeTiming=no")
	socket := filepath.Join(b.TempDir(), "tmux")
	tmux := func(args ...string) { mustRun(b, "tmux", append([]string{"-f", os.DevNull, "-S", socket}, args...)...) }
	tmux("start-server", ";", "set", "-s", "exit-empty", "off", ";", "set", "-g", "status", "off")
	b.Cleanup(func() { tmux("kill-server") })
	sessions := 0
	return remote{"ssh and tmux attach", func(script string) (*exec.Cmd, func()) {
		sessions++
		name := fmt.Sprint("s", sessions)
		tmux("new-session", "-d", "-s", name, "-x", "120", "-y", "40", "sh", "-c", script)
		return exec.CommandContext(b.Context(), ssh[0], slices.Concat(ssh[1:], []string{"tmux", "-S", socket, "attach", "-t", name})...),
			func() { tmux("kill-session", "-t", name) }
	}}
}
