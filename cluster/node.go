package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// errRemoved stops a main that the cluster has removed.
var errRemoved = errors.New("this main was removed from the cluster; to use the host again, join with an empty data folder")

// Config is what a Node needs.
type Config struct {
	Folder   *Folder // must have founded or joined
	Store    Store
	Listener net.Listener // the main's one port, which the node closes
	Address  string       // where others reach that port
	Peers    []string     // where to look for mains that are not where the roster has them
	Log      *slog.Logger
}

// Node is a running main's part in its cluster.
type Node struct {
	id, address string
	log         *slog.Logger
	folder      *Folder
	keys        *Keyring
	certificate *ownCertificate
	clientTLS   *tls.Config

	listener      net.Listener
	http, streams *queue
	store         *watchedStore
	fsm           *fsm
	logged        Mark // the newest in the log at the start
	transport     *transport
	raft          *raft.Raft
	started       chan struct{} // closed once raft is set; Raft calls back before that

	ctx   context.Context
	stop  context.CancelCauseFunc
	tasks sync.WaitGroup

	changed       Signal // anything that Leader, Status or a beat depends on
	rosterChanged Signal
	adopting      sync.Mutex // orders writes of the roster file
	reshaping     sync.Mutex // one membership change at a time
	keeping       sync.Mutex // orders writes of the keyring file
	answers       sync.Map   // topic to func() any
	delays        delays
	chronicle     chronicle
	yielded       atomic.Uint64

	mu            sync.Mutex
	roster        Roster
	peers         map[string]*peer
	lease         *Lease
	trouble       string
	suspectedTerm uint64    // the Raft term whose leader looks gone, or 0
	ran, awake    time.Time // see awakeSince
}

// Start runs a main's Raft node and serves its port.
func Start(config Config) (*Node, error) {
	f := config.Folder
	roster, err := f.Roster()
	if err != nil {
		return nil, err
	}
	if _, removed := roster.FindRemoved(f.id); removed {
		return nil, errRemoved
	}
	keys, err := readKeyring(f.dir)
	if err != nil {
		return nil, err
	}
	host, _, err := net.SplitHostPort(config.Address)
	if err != nil {
		return nil, err
	}
	n := &Node{
		id: f.id, address: config.Address, log: config.Log, folder: f, keys: keys,
		certificate: servingCertificate(keys, f.key, host),
		listener:    config.Listener,
		http:        newQueue(config.Listener.Addr()),
		streams:     newQueue(raftAddr(f.id)),
		store:       &watchedStore{Store: config.Store, log: config.Log},
		started:     make(chan struct{}),
		peers:       map[string]*peer{},
	}
	if n.logged, err = newestMark(config.Store); err != nil {
		return nil, fmt.Errorf("read the Raft log: %w", err)
	}
	n.clientTLS = clientTLS(keys.ca, n.certificate.get)
	n.fsm = &fsm{onRoster: n.adopt, onKeys: keys.use}
	n.Answer(topicKeys, n.handOut)
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.setRoster(roster)
	err = n.startRaft()
	if err != nil {
		n.stop(err)
	}
	close(n.started)
	if err != nil {
		n.tasks.Wait()
		return nil, fmt.Errorf("start Raft: %w", err)
	}
	n.tasks.Go(func() { n.accept(config.Listener) })
	n.tasks.Go(n.watch)
	n.tasks.Go(n.keepChronicle)
	n.tasks.Go(n.tend)
	for _, address := range config.Peers {
		n.tasks.Go(func() { n.seek(address) })
	}
	return n, nil
}

func (n *Node) startRaft() error {
	// Raft reports an absent peer many times a second; Status says it once.
	log := hclog.FromStandardLogger(slog.NewLogLogger(n.log.Handler(), slog.LevelDebug), &hclog.LoggerOptions{Name: "raft", Level: hclog.Info})
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(n.id)
	config.Logger = log
	config.ShutdownOnRemove = false
	config.LeaderLeaseTimeout = config.HeartbeatTimeout
	// An idle leader calls its followers after one to two of these. That is as seldom
	// as still bridges a pulse that is held up; see suspect.
	config.CommitTimeout = (minSilence - beatEvery - 10*time.Millisecond) / 2
	// The state is a few hundred bytes, so a snapshot is cheaper than a long log.
	config.SnapshotThreshold, config.TrailingLogs, config.SnapshotInterval = 256, 256, 5*time.Second

	snapshots, err := n.folder.snapshots(log)
	if err != nil {
		return err
	}
	n.transport = newTransport(n, log)
	if n.raft, err = raft.NewRaft(config, n.fsm, n.store, n.store, snapshots, n.transport); err != nil {
		return errors.Join(err, n.transport.Close())
	}
	n.raft.RegisterObserver(raft.NewObserver(nil, false, func(*raft.Observation) bool {
		n.changed.Notify()
		return false
	}))
	if votes := n.votes(); len(votes) == 1 && votes[n.id] {
		n.tasks.Go(n.stand) // there is no one to wait for
	}
	return nil
}

// Close stops the node. It gives up on a Raft that is stuck in its store.
func (n *Node) Close() error {
	n.mu.Lock()
	n.stop(net.ErrClosed) // under the lock, so that setRoster starts no more tasks
	n.mu.Unlock()
	err := errors.Join(n.listener.Close(), n.http.Close(), n.transport.Close())
	ctx, cancel := context.WithTimeoutCause(context.Background(), enqueueTimeout, errors.New("the Raft store is stuck"))
	defer cancel()
	_, stuck := resolve(ctx, n.raft.Shutdown)
	n.tasks.Wait()
	return errors.Join(err, stuck)
}

// Context ends when the node stops, and its cause says if the main was removed.
func (n *Node) Context() context.Context { return n.ctx }

// Keys returns the cluster's keyring.
func (n *Node) Keys() *Keyring { return n.keys }

// Roster returns the newest roster that this main knows.
func (n *Node) Roster() Roster {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.roster
}

// RosterChanged returns a channel that closes at the next change of roster.
func (n *Node) RosterChanged() <-chan struct{} { return n.rosterChanged.Changed() }

// Self returns this main.
func (n *Node) Self() Main {
	m, _ := n.Roster().Find(n.id)
	m.ID, m.Address = n.id, n.address
	return m
}

// await returns once ready does, which it asks again after every change.
func (n *Node) await(ctx context.Context, ready func() bool) error {
	for {
		changed := n.changed.Changed()
		if ready() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
