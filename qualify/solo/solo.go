// Package solo runs a cluster of one main inside this process, for a program that
// needs a term and no API.
package solo

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

// Main is a cluster of one.
type Main struct {
	*authority.Keeper
	DB   *authority.DB
	Keys *cluster.Keyring

	folder *cluster.Folder
	node   *cluster.Node
	stop   func()
}

// Open founds a cluster in dir, or resumes the one that is there. It has no term
// until it is run.
func Open(dir, databaseURL string, schema authority.Schema, log *slog.Logger) (_ *Main, err error) {
	m := &Main{stop: func() {}}
	if m.DB, err = authority.Open(databaseURL); err != nil {
		return nil, err
	}
	if m.folder, err = cluster.OpenFolder(dir); err != nil {
		m.DB.Close()
		return nil, err
	}
	if m.node, err = start(dir, m.folder, log); err != nil {
		m.DB.Close()
		return nil, errors.Join(err, m.folder.Close())
	}
	m.Keeper, m.Keys = authority.NewKeeper(m.node, m.DB, schema, log), m.node.Keys()
	return m, nil
}

func start(dir string, folder *cluster.Folder, log *slog.Logger) (node *cluster.Node, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	if !cluster.Joined(dir) {
		err = folder.Found("a", address)
	}
	if err == nil {
		node, err = cluster.Start(cluster.Config{Folder: folder, Store: folder.Store(), Listener: listener, Address: address, Log: log})
	}
	if err != nil {
		listener.Close()
	}
	return node, err
}

// Run ends the present term, if there is one, and leads anew with these workers.
func (m *Main) Run(workers ...authority.Worker) {
	m.stop()
	ctx, cancel := context.WithCancel(m.node.Context())
	var running sync.WaitGroup
	running.Go(func() { m.Keeper.Run(ctx, workers...) })
	m.stop = func() {
		cancel()
		running.Wait()
	}
}

// Write runs fn in a transaction of the present term.
func (m *Main) Write(ctx context.Context, fn func(context.Context, *authority.Tx) error) error {
	term, err := m.Term(ctx)
	if err != nil {
		return err
	}
	return term.Write(ctx, fn)
}

// Close stops the main, and keeps its folder.
func (m *Main) Close() error {
	m.stop()
	defer m.DB.Close()
	return errors.Join(m.node.Close(), m.folder.Close())
}
