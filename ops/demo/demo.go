// Package demo runs a whole cluster on loopback, for a person to try and break.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/regent/regent/authority/postgres"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/qualify/dnssim"
	"github.com/regent/regent/qualify/rig"
)

const (
	defaultBasePort = 7400
	// Ports, counted from the base.
	firstMainPort = 1
	databasePort  = 20

	restartAfter = 2 * time.Second
)

// Config is a demo's settings.
type Config struct {
	Dir      string
	BasePort int // 0 for the one that Dir has used, or else the default
	Stdout   io.Writer
}

type demo struct {
	Config
	rig      *rig.Rig
	world    *dnssim.World
	setupURL string // while the owner has yet to choose a password

	mu sync.Mutex // orders restarts, their messages and their writes of demo.json
}

// Run starts the demo, keeps it running until ctx ends, and stops all of it.
func Run(ctx context.Context, config Config) (err error) {
	d := &demo{Config: config, rig: &rig.Rig{}}
	if d.Dir, err = filepath.Abs(d.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(d.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(d.Dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("a demo is running in %s; stop it, or choose another --dir and --base-port", d.Dir)
	}
	defer lock.Close()
	if err := d.recall(); err != nil {
		return err
	}

	if err := d.checkPorts(); err != nil {
		return err
	}

	door, err := (&net.ListenConfig{}).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", d.BasePort))
	if err != nil {
		return fmt.Errorf("%w; choose another --base-port", err)
	}
	defer door.Close()

	fmt.Fprintln(d.Stdout, "Starting PostgreSQL, three mains and a broker...")
	database, err := postgres.Start(ctx, postgres.Config{Dir: filepath.Join(d.Dir, "postgres"), Port: d.BasePort + databasePort})
	if err != nil {
		return err
	}
	defer database.Close()
	if err := d.startWorld(); err != nil {
		return err
	}
	defer d.world.Close()
	defer func() { err = errors.Join(err, d.rig.Stop(context.WithoutCancel(ctx))) }()
	if err := d.start(ctx, database.URL()); err != nil {
		return err
	}
	front, err := d.frontDoor()
	if err != nil {
		return err
	}
	d.greet()

	var keeping sync.WaitGroup
	context.AfterFunc(ctx, func() { front.Close() })
	keeping.Go(func() { _ = front.Serve(door) }) // it fails only by being closed
	for _, m := range d.rig.Mains {
		keeping.Go(func() { d.keep(ctx, "Main", &m.Process) })
	}
	keeping.Go(func() { d.keep(ctx, "Broker", &d.rig.Brokers[0].Process) })
	keeping.Wait()
	fmt.Fprintln(d.Stdout, "Stopping...")
	return nil
}

// recall takes over the ports of an earlier run, at which its mains and its
// broker will look for each other.
func (d *demo) recall() error {
	before, err := d.readManifest()
	if err != nil {
		return err
	}
	if before.BasePort != 0 && d.BasePort != 0 && before.BasePort != d.BasePort {
		return fmt.Errorf("the demo in %s uses --base-port %d; leave that flag out, or choose another --dir", d.Dir, before.BasePort)
	}
	d.BasePort, d.rig.Token = cmp.Or(d.BasePort, before.BasePort, defaultBasePort), before.Token
	return nil
}

// checkPorts fails before any main has recorded an address that must then change.
func (d *demo) checkPorts() error {
	for port := d.BasePort; port <= d.BasePort+databasePort; port++ {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			return fmt.Errorf("%w; free that port, or choose another --base-port", err)
		}
		listener.Close()
	}
	return nil
}

func (d *demo) start(ctx context.Context, databaseURL string) (err error) {
	r := d.rig
	r.Dir, r.DatabaseURL = d.Dir, databaseURL
	if r.Binary, err = os.Executable(); err != nil {
		return err
	}
	for i, name := range []string{"a", "b", "c"} {
		address := fmt.Sprintf("127.0.0.1:%d", d.BasePort+firstMainPort+i)
		if !cluster.Removed(filepath.Join(d.Dir, name)) {
			m := r.NewMain(name, address, address)
			m.Argv = append(m.Argv, "--dashboard-url", d.dashboard(), "--trusted-proxy", "127.0.0.1", "--edge", edgeOf(address))
			m.Argv = append(m.Argv, d.world.Flags...)
		}
	}
	if err := r.StartMains(ctx); err != nil {
		return err
	}
	local, err := d.newBroker()
	if err != nil {
		return err
	}
	if err := r.StartBroker(ctx, local); err != nil {
		return err
	}
	if err := d.addZone(ctx); err != nil {
		return err
	}
	if err := d.offerSetup(ctx); err != nil {
		return err
	}
	return d.publish()
}

// keep restarts a daemon whenever it ends, as systemd would.
func (d *demo) keep(ctx context.Context, kind string, p *rig.Process) {
	for {
		select {
		case <-p.Exited():
		case <-ctx.Done():
			return
		}
		if cluster.Removed(filepath.Join(d.Dir, p.Name)) {
			fmt.Fprintf(d.Stdout, "%s %s was removed from the cluster, and stays down.\n", kind, p.Name)
			return
		}
		fmt.Fprintf(d.Stdout, "%s %s has ended; it restarts in %s.\n", kind, p.Name, restartAfter)
		if !cluster.Sleep(ctx, restartAfter) {
			return
		}
		d.mu.Lock()
		if err := errors.Join(p.Start(), d.publish()); err != nil {
			fmt.Fprintf(d.Stdout, "%s %s did not restart: %v\n", kind, p.Name, err)
		} else {
			fmt.Fprintf(d.Stdout, "%s %s is back, as process %d.\n", kind, p.Name, p.PID())
		}
		d.mu.Unlock()
	}
}
