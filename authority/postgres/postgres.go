// Package postgres runs a private PostgreSQL from the installed binaries, for a
// single main, the demo and tests.
//
// It listens on a socket in a folder that only its owner can enter, or on one
// loopback port if asked, and always requires a random password. It is
// restarted if it dies, and on Linux it ends when its parent does.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/renameio/v2"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/regent/regent/cluster"
)

// startTimeout allows for crash recovery, and for a predecessor that is still
// shutting down.
const startTimeout = 2 * time.Minute

// Config says where a server lives.
type Config struct {
	Dir      string   // inside a private folder
	Port     int      // a loopback port, or 0 for a socket in Dir only
	Settings []string // name=value
}

// Server is a running PostgreSQL.
type Server struct {
	config   Config
	dir      *os.File
	bin      string
	account  *syscall.Credential // nil unless started as root
	password string
	stop     context.CancelFunc
	stopped  chan struct{}
}

// Exists reports whether dir holds a database.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "data"))
	return err == nil
}

// Start runs the server in config.Dir, creating it if it is new, and returns
// once it takes connections.
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	s := &Server{config: config, stopped: make(chan struct{})}
	if s.config.Dir, err = filepath.Abs(config.Dir); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		_ = s.dir.Close()
		return nil, fmt.Errorf("set up a private PostgreSQL in %s: %w", config.Dir, err)
	}
	var running context.Context
	running, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	starting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go s.supervise(running, giveUp)

	_, err = backoff.Retry(starting, func() (struct{}, error) {
		conn, err := pgconn.Connect(starting, s.URL())
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, conn.Close(starting)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)), backoff.WithMaxElapsedTime(startTimeout))
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("start the private PostgreSQL: %w; its log, %s, ends:\n%s", err, s.path("log"), s.logTail())
	}
	return s, nil
}

// URL connects to the server. Without a port, it works only in this process.
func (s *Server) URL() string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword("regent", s.password), Path: "/postgres"}
	query := url.Values{"sslmode": {"disable"}}
	if s.config.Port != 0 {
		u.Host = "127.0.0.1:" + strconv.Itoa(s.config.Port)
	} else {
		query.Set("host", through(s.dir, s.dir.Fd()))
		query.Set("port", strconv.Itoa(socketPort))
	}
	u.RawQuery = query.Encode()
	return u.String()
}

// Close shuts the server down cleanly.
func (s *Server) Close() {
	s.stop()
	<-s.stopped
	s.dir.Close()
}

// socketPort only names the socket file.
const socketPort = 5432

func (s *Server) prepare(ctx context.Context) (err error) {
	if s.account, err = unprivileged(); err != nil {
		return err
	}
	if err := os.MkdirAll(s.config.Dir, 0o700); err != nil {
		return err
	}
	if s.dir, err = os.Open(s.config.Dir); err != nil {
		return err
	}
	version, err := os.ReadFile(s.path("data/PG_VERSION"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if s.bin, err = findBinaries(strings.TrimSpace(string(version))); err != nil {
		return err
	}
	if !Exists(s.config.Dir) {
		if err := s.create(ctx); err != nil {
			return err
		}
	}
	password, err := os.ReadFile(s.path("password"))
	s.password = string(password)
	return err
}

// create builds the database under another name, so that an interrupted
// attempt is never mistaken for one.
func (s *Server) create(ctx context.Context) error {
	if err := errors.Join(os.RemoveAll(s.path("new")), renameio.WriteFile(s.path("password"), []byte(rand.Text()), 0o600)); err != nil {
		return err
	}
	if s.account != nil {
		for _, path := range []string{s.config.Dir, s.path("password")} {
			if err := os.Lchown(path, int(s.account.Uid), int(s.account.Gid)); err != nil {
				return err
			}
		}
	}
	home := s.home()
	initdb := s.command(ctx, "initdb", "--pgdata", home+"/new", "--username", "regent", "--pwfile", home+"/password",
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--data-checksums")
	if out, err := initdb.CombinedOutput(); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("initdb: %w: %s", err, out)
	}
	if err := os.Rename(s.path("new"), s.path("data")); err != nil {
		return err
	}
	return s.dir.Sync()
}

func (s *Server) supervise(ctx context.Context, failed context.CancelCauseFunc) {
	defer close(s.stopped)
	runtime.LockOSThread() // the server ends with the thread that started it
	defer runtime.UnlockOSThread()
	for ctx.Err() == nil {
		err := s.run(ctx)
		// While the lock file stands, a predecessor is still shutting down.
		if _, missing := os.Stat(s.path("data/postmaster.pid")); missing != nil && err != nil {
			failed(err)
		}
		cluster.Sleep(ctx, 200*time.Millisecond)
	}
}

func (s *Server) run(ctx context.Context) error {
	settings := []string{"listen_addresses=", "unix_socket_directories=" + s.home(), "unix_socket_permissions=0700", "port=" + strconv.Itoa(socketPort)}
	if s.config.Port != 0 {
		settings = []string{"listen_addresses=127.0.0.1", "unix_socket_directories=", "port=" + strconv.Itoa(s.config.Port)}
	}
	args := []string{"-D", s.home() + "/data", "-c", "log_checkpoints=off", "-c", "log_min_messages=log"}
	for _, setting := range append(settings, s.config.Settings...) {
		args = append(args, "-c", setting)
	}
	log, err := os.OpenFile(s.path("log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command(ctx, "postgres", args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) } // "fast" shutdown
	return cmd.Run()
}

func (s *Server) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, name), args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH")}
	cmd.ExtraFiles = []*os.File{s.dir}
	// Its own process group keeps a terminal's Ctrl-C from reaching it first.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account, Setpgid: true}
	EndWithParent(cmd.SysProcAttr, syscall.SIGINT)
	return cmd
}

// home is the server's folder as its own processes name it.
func (s *Server) home() string { return through(s.dir, 3) }

func (s *Server) path(name string) string { return filepath.Join(s.config.Dir, name) }

func (s *Server) logTail() string {
	log, _ := os.ReadFile(s.path("log"))
	return string(log[max(0, len(log)-600):])
}
