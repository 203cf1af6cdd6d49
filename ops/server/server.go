// Package server assembles a main, and runs it until it is told to stop.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/restore"
	"github.com/regent/regent/publishing/frontdoor"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/mains"
)

const (
	retireTimeout = 5 * time.Second
	// drainTimeout lets a request in progress finish, but not a long poll.
	drainTimeout = time.Second
)

// Config is a main's settings.
type Config struct {
	DataDir     string
	Listen      string
	Advertise   string   // where others reach it, if not at Listen
	Peers       []string // where to look for mains that have moved
	Name        api.Name
	DatabaseURL string // empty for a private PostgreSQL
	Join        string // a token, needed until it has joined
	Dashboard   string // the URL at which people open it, if not this main's own
	Proxies     frontdoor.Proxies
	AuditDays   uint16 // 0 keeps the audit log for ever
	Stdout      io.Writer
	Log         *slog.Logger

	DNSSimulator string // a loopback URL that stands in for Cloudflare and Route 53
	Publishing   Publishing
	// Disk, if set, stands between Raft and its store. Only a cluster trial's mains have one.
	Disk func(cluster.Store) cluster.Store
}

// Run is the whole life of a main. When ctx ends, it hands over and stops.
func Run(ctx context.Context, config Config) error {
	err := restore.AwaitActivation(ctx, config.DataDir, config.Listen, cmp.Or(config.Advertise, config.Listen), config.Stdout, config.Log)
	if err != nil || restore.Quarantined(config.DataDir) {
		return err
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another --listen", err)
	}
	defer listener.Close()
	if config.Advertise, err = advertised(config, listener.Addr().(*net.TCPAddr)); err != nil {
		return err
	}
	defer config.Publishing.close()
	if err := config.Publishing.open(ctx, config.Advertise, config.DNSSimulator != ""); err != nil {
		return err
	}
	folder, err := cluster.OpenFolder(config.DataDir)
	if err != nil {
		return err
	}
	defer folder.Close()

	url := config.DatabaseURL
	if url == "" {
		private, err := startPrivateDatabase(ctx, config)
		if err != nil {
			return err
		}
		defer private.Close()
		url = private.URL()
	}
	db, err := authority.Open(url)
	if err != nil {
		return err
	}
	defer db.Close()

	if err := belong(ctx, config, folder, db); err != nil {
		return err
	}
	store := folder.Store()
	if config.Disk != nil {
		store = config.Disk(store)
	}
	node, err := cluster.Start(cluster.Config{Folder: folder, Store: store, Listener: listener, Address: config.Advertise, Peers: config.Peers, Log: config.Log})
	if err != nil {
		return err
	}
	return errors.Join(serve(ctx, config, node, db), node.Close())
}

func startPrivateDatabase(ctx context.Context, config Config) (*postgres.Server, error) {
	dir := filepath.Join(config.DataDir, "postgres")
	switch {
	case postgres.Exists(dir) && config.Join == "":
	case cluster.Joined(config.DataDir) && !postgres.Exists(dir):
		return nil, errors.New("this main's cluster keeps its database elsewhere; pass the same --database-url as before")
	case config.Join != "":
		return nil, errors.New("--join needs --database-url, since " + mains.SharedDatabaseNeeded)
	}
	return postgres.Start(ctx, postgres.Config{Dir: dir})
}

func serve(ctx context.Context, config Config, node *cluster.Node, db *authority.DB) error {
	app, err := assemble(config, node, db)
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler:           app.handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
	}
	var running sync.WaitGroup
	defer running.Wait()
	// The term outlives ctx by the length of the handover.
	serving, stop := context.WithCancel(node.Context())
	defer stop()
	running.Go(func() { app.keeper.Run(serving, app.workers...) })
	for _, loop := range app.loops {
		running.Go(func() { loop(serving) })
	}
	running.Go(func() { _ = web.Serve(node.HTTPListener()) }) // it fails only by being closed
	config.Log.Info("serving", "main", node.Self().Name, "url", node.Self().URL())

	select {
	case <-node.Context().Done():
		err = context.Cause(node.Context())
	case <-ctx.Done():
		retiring, cancel := context.WithTimeout(serving, retireTimeout)
		defer cancel()
		if err := node.Retire(retiring); err != nil {
			config.Log.Warn("stopping without a handover", "why", err)
		}
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if web.Shutdown(draining) != nil {
		_ = web.Close()
	}
	return err
}
