// Package broker is the daemon on a machine. It runs each session exactly once,
// for the highest authority it has seen.
//
// It opens no port: it dials every main on its roster and keeps the links, so a
// new leader finds it already connected. A launch is claimed on disk before its
// command starts, under a runner in a private tmux server, which needs neither
// the broker nor a main. What becomes of it goes to a journal, which stops any
// repeat for good, and to a spool, where it stays until a leader has committed it.
package broker

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
)

// Broker is a machine's data folder, held by this process.
type Broker struct {
	dir   string
	log   *slog.Logger
	store *store
	rules runner.Rules
	ports PortLimit
}

// Open locks dir, creating it if it is new.
func Open(dir string, log *slog.Logger) (*Broker, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, sessionsDir), 0o700), os.Chmod(dir, 0o700)); err != nil {
		return nil, err
	}
	s, err := openStore(dir)
	if err != nil {
		return nil, err
	}
	return &Broker{dir: dir, log: log, store: s}, nil
}

// Close releases the folder. Sessions go on.
func (b *Broker) Close() error { return b.store.db.Close() }

// Run serves the mains until ctx ends. command is the command line that calls
// runner.Run with the argument added to it.
func (b *Broker) Run(ctx context.Context, command []string) error {
	ca, err := b.CA()
	if err != nil {
		return err
	}
	if err := hideEnvironment(); err != nil {
		return err
	}
	server, err := newTmux(b.dir)
	if err != nil {
		return err
	}
	obedience, err := newObedience(b.store, b.log)
	if err != nil {
		return err
	}
	ports, err := newPublished(b.store, b.ports)
	if err != nil {
		return err
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	pool, err := newSpares(server, command)
	if err != nil {
		return err
	}
	tasks.Go(func() { pool.keepOne(ctx) })
	s := &sessions{ctx: ctx, tasks: &tasks, dir: b.dir, rules: b.rules, spares: pool, tmux: server, store: b.store, log: b.log, busy: map[string]chan struct{}{}, watched: map[attempt]bool{}, diffs: make(chan struct{}, concurrentDiffs)}
	if err := s.resume(); err != nil {
		return err
	}
	tasks.Go(s.keepShrinking)
	r := renewal{store: b.store, ca: ca, log: b.log}
	tasks.Go(func() { r.keepReturning(ctx) })
	l := &links{ca: ca, vitals: &vitals{dir: b.dir, started: time.Now()}, store: b.store, log: b.log, obey: obedience.obey, handlers: []link.Handler{
		link.NextKey.Reply(r.nextKey),
		link.Certify.Reply(r.certify),
		link.Follow.Stream(s.followLeader),
		link.Launch.Reply(s.launch),
		link.Stop.Reply(s.stop),
		link.Forget.Reply(s.forget),
		link.Survivors.Reply(s.survivors),
		link.Retell.Reply(s.retell),
		link.Recall.Reply(s.recall),
		link.ReadOutput.Reply(s.output),
		link.ReadChanges.Reply(s.changes),
		link.Tell.Reply(s.tell),
		link.Answer.Reply(s.answer),
	}}
	l.handlers = append(l.handlers, s.terminalHandlers(ports)...)
	l.handlers = append(l.handlers, ports.handlers()...)
	return l.keep(ctx)
}

// sleep waits for d, and reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
