package clustertrial

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/regent/regent/authority/postgres"
	"github.com/regent/regent/qualify/clustertrial/disk"
	"github.com/regent/regent/qualify/dnssim"
	"github.com/regent/regent/qualify/rig"
)

const (
	zone    = "example.test"
	machine = "m1"
)

var mainNames = []string{"a", "b", "c"}

// stage is the cluster, and all that stands around it. Mains reach each other and
// the database, and the broker reaches them, through relays. Clients go direct.
type stage struct {
	rig    *rig.Rig
	mains  []*main
	broker *daemon

	// Two networks, so that a main can lose its peers and keep its database.
	peers, databases *rig.Network

	database       *postgres.Server
	databaseConfig postgres.Config
	databaseTurn   sync.Mutex
	witness        *pgxpool.Pool // the trial's own way in

	world    *dnssim.World
	sitePort int
	api      *http.Client

	nextPort int
	closers  []func()
}

// daemon is a process that one fault at a time may end or freeze.
type daemon struct {
	*rig.Process
	turn sync.Mutex
}

type main struct {
	daemon
	dir, url, address string
	edge              string
	visitor           *http.Client
	database          *rig.Process // names the far end of its own relay
	diskTurn          sync.Mutex
}

func (s *stage) path(name string) string { return filepath.Join(s.rig.Dir, name) }

func (s *stage) ports(count int) (first int) {
	s.nextPort += count
	return s.nextPort - count
}

func (s *stage) newAddress() string { return fmt.Sprint("127.0.0.1:", s.ports(1)) }

func (s *stage) atEnd(closer func()) { s.closers = append(s.closers, closer) }

func (s *stage) build(ctx context.Context, binary, dir string) (err error) {
	s.rig, s.peers, s.databases = &rig.Rig{Binary: binary, Dir: dir}, rig.NewNetwork(), rig.NewNetwork()
	var reserved io.Closer
	if s.nextPort, reserved, err = rig.ReservePorts(); err != nil {
		return err
	}
	s.atEnd(func() { reserved.Close() })
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := s.startSurroundings(ctx); err != nil {
		return err
	}
	for _, name := range mainNames {
		if err := s.addMain(name); err != nil {
			return err
		}
	}
	broker := s.rig.NewBroker(machine)
	broker.Env, s.broker = controlEnv(), &daemon{Process: &broker.Process}
	if err := s.rig.StartMains(ctx); err != nil {
		return err
	}
	if s.api, err = apiClient(s.rig.CAFile()); err != nil {
		return err
	}
	s.atEnd(s.api.CloseIdleConnections)
	if err := s.rig.StartBroker(ctx, broker); err != nil {
		return err
	}
	return applyControl(ctx, s.witness)
}

// startSurroundings starts the database, the DNS provider and CA, and the site's server.
func (s *stage) startSurroundings(ctx context.Context) (err error) {
	s.databaseConfig = postgres.Config{Dir: s.path("postgres"), Port: s.ports(1)}
	if s.database, err = postgres.Start(ctx, s.databaseConfig); err != nil {
		return err
	}
	s.atEnd(func() { s.database.Close() }) // whichever runs by then
	if s.witness, err = pgxpool.New(ctx, s.database.URL()); err != nil {
		return err
	}
	s.atEnd(s.witness.Close)
	if s.world, err = dnssim.StartWorld(zone, s.ports(3), s.path("acme-ca.pem"), 0); err != nil {
		return err
	}
	s.atEnd(s.world.Close)

	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", s.newAddress())
	if err != nil {
		return err
	}
	s.sitePort = listener.Addr().(*net.TCPAddr).Port
	site := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, siteText)
	})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = site.Serve(listener) }) // it fails only by being closed
	s.atEnd(func() { site.Close(); serving.Wait() })
	return nil
}

func (s *stage) addMain(name string) error {
	database, err := url.Parse(s.database.URL())
	if err != nil {
		return err
	}
	direct := database.Host
	database.Host = s.newAddress()
	s.rig.DatabaseURL = database.String()
	added := s.rig.NewMain(name, s.newAddress(), s.newAddress())
	m := &main{daemon: daemon{Process: &added.Process}, dir: added.Dir, url: added.URL(), address: added.Address, edge: s.newAddress(), database: &rig.Process{}}
	m.Argv = slices.Concat([]string{s.rig.Binary, "qualify"}, m.Argv[1:], s.world.Flags, []string{"--edge", m.edge})
	m.Env = append(m.Env, controlEnv()...)
	roots := x509.NewCertPool()
	roots.AddCert(s.world.CA.Root)
	m.visitor = visitorOf(m.edge, roots)
	s.atEnd(m.visitor.CloseIdleConnections)
	s.mains = append(s.mains, m)

	_, peerErr := s.peers.Relay(added.Address, added.Listen, m.Process)
	_, databaseErr := s.databases.Relay(database.Host, direct, m.database)
	return errors.Join(peerErr, databaseErr, disk.Set(m.dir, disk.Sound))
}

func (s *stage) daemons() (all []*daemon) {
	for _, m := range s.mains {
		all = append(all, &m.daemon)
	}
	if s.broker != nil {
		all = append(all, s.broker)
	}
	return all
}

// strike ends all that build started, however far that came.
func (s *stage) strike() error {
	for _, m := range s.mains {
		m.Kill() // handing over would only cost time
	}
	err := s.rig.Stop(context.Background())
	s.peers.Close()
	s.databases.Close()
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
	return err
}
