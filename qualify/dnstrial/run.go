// Package dnstrial proves a DNS provider and its credentials on a disposable
// zone, with the product's own adapters, ledger and certificate code.
//
// A trial touches only random names, each through a ledger in its state folder.
// So whatever it leaves behind, that ledger can prove and remove. Credentials
// stay in memory.
package dnstrial

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/qualify/dnssim"
	"github.com/regent/regent/services/api"
)

// Config says what to try.
type Config struct {
	Dir      string
	Schema   authority.Schema // the product's
	Provider provider.Kind
	Zone     record.Name
	Settings provider.Settings // unless simulated
	Simulate bool
	// Progress hears of each stage as it starts, and as it ends.
	Progress func(Stage)
}

// world is all that a trial reaches outside its folder.
type world struct {
	providers   *provider.Registry
	settings    provider.Settings
	nameservers dns.Nameservers
	ca          string
	roots       *x509.CertPool
}

// CheckNew refuses a state folder that exists.
func CheckNew(dir string) error {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("%s exists; give a new state folder, or --cleanup to remove the records of the run that made it", dir)
}

// Run goes through the stages until one fails. The report is in the folder from
// the start, and says "failed" until all have passed.
func Run(ctx context.Context, config Config) (Report, error) {
	report := newReport(config, record.Name("regent-trial-"+api.NewID()+"."+string(config.Zone)))
	if err := CheckNew(config.Dir); err != nil {
		return report, err
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(config.Dir)), 0o700); err != nil {
		return report, err
	}
	if err := os.Mkdir(config.Dir, 0o700); err != nil {
		return report, err
	}
	if err := report.save(config.Dir); err != nil {
		return report, err
	}
	err := open(ctx, config, report.TrialName, func(t *trial) error {
		return t.run(ctx, func(i int, stage Stage) error {
			report.Stages[i] = stage
			config.Progress(stage)
			return report.save(config.Dir)
		})
	})
	if report.FinishedAt = new(time.Now().UTC()); err == nil {
		report.Status = Passed
	}
	return report, errors.Join(err, report.save(config.Dir))
}

// CleanUp removes the records that the run in config.Dir made, and returns them.
// Its report stands, and gains the time of the cleanup.
func CleanUp(ctx context.Context, config Config) (removed []dns.Key, err error) {
	report, err := ReadReport(config.Dir)
	if err != nil {
		return nil, err
	}
	if report.Provider != config.Provider || report.Zone != config.Zone || report.Simulated != config.Simulate {
		return nil, fmt.Errorf("the run in %s was on %s at %s, with --simulate=%t; give the same", config.Dir, report.Zone, report.Provider, report.Simulated)
	}
	err = open(ctx, config, report.TrialName, func(t *trial) error {
		removed, err = t.cleanUp(ctx)
		return err
	})
	if err != nil {
		return removed, err
	}
	report.CleanedAt = new(time.Now().UTC())
	return removed, report.save(config.Dir)
}

// open runs fn with two ledgers on the folder's PostgreSQL.
func open(ctx context.Context, config Config, name record.Name, fn func(*trial) error) error {
	w, stop, err := newWorld(config)
	if err != nil {
		return err
	}
	defer stop()
	logFile, err := os.OpenFile(filepath.Join(config.Dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer logFile.Close()
	server, err := postgres.Start(ctx, postgres.Config{Dir: filepath.Join(config.Dir, "postgres")})
	if err != nil {
		return err
	}
	defer server.Close()

	t := &trial{world: w, kind: config.Provider, zone: config.Zone, name: name}
	for role, k := range map[string]**keeper{"own": &t.own, "other": &t.other} {
		database, err := ensureDatabase(ctx, server.URL(), role)
		if err != nil {
			return err
		}
		log := slog.New(slog.NewTextHandler(logFile, nil)).With("ledger", role)
		if *k, err = newKeeper(filepath.Join(config.Dir, role), database, config.Schema, w.providers, log); err != nil {
			return err
		}
		defer (*k).Close()
	}
	return fn(t)
}

func newWorld(config Config) (w world, stop func(), err error) {
	if !config.Simulate {
		w = world{settings: config.Settings, nameservers: dns.Delegated, ca: certificates.StagingCA}
		w.providers, err = provider.NewRegistry("")
		return w, func() {}, err
	}
	simulator, err := dnssim.Start()
	if err != nil {
		return w, nil, err
	}
	simulator.AddZone(config.Zone)
	ca, err := simulator.StartCA()
	if err != nil {
		simulator.Close()
		return w, nil, err
	}
	w = world{settings: simulator.Settings(config.Provider, config.Zone), nameservers: dns.At(simulator.Nameserver), ca: ca.URL, roots: ca.Roots}
	w.providers, err = provider.NewRegistry(simulator.URL)
	return w, func() {
		ca.Close()
		simulator.Close()
	}, err
}

// ensureDatabase returns the URL of a database on the server, which it creates
// if need be.
func ensureDatabase(ctx context.Context, serverURL, name string) (string, error) {
	conn, err := pgx.Connect(ctx, serverURL)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	var exists bool
	if err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&exists); err == nil && !exists {
		_, err = conn.Exec(ctx, `CREATE DATABASE `+pgx.Identifier{name}.Sanitize())
	}
	if err != nil {
		return "", err
	}
	u, err := url.Parse(serverURL)
	if err != nil {
		return "", err
	}
	u.Path = "/" + name
	return u.String(), nil
}
