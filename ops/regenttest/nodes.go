package regenttest

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/cluster"
)

// Nodes is a cluster inside the test's own process, with real TLS and real
// folders. It is for faults that can be injected only at a Go interface.
type Nodes struct {
	All []*Node

	t        testing.TB
	nextPort int
	run      func(context.Context, *Node)
}

// Node is one main of Nodes.
type Node struct {
	*cluster.Node
	Name, Dir, Address string
	Log                *slog.Logger
	// Disk holds back writes to the Raft log while it is locked.
	Disk sync.Mutex

	stop func()
}

// StartNodes returns once count mains vote. run is what each does while it is
// up; it must begin and serve a lease when elected, as Lead does.
func StartNodes(t testing.TB, count int, run func(context.Context, *Node)) *Nodes {
	t.Helper()
	ns := &Nodes{t: t, nextPort: Ports(t), run: run}
	for range count {
		ns.Start(ns.Add())
	}
	ns.AwaitHealthy()
	return ns
}

// Lead serves one lease after another, with no database.
func Lead(ctx context.Context, n *Node) {
	for n.AwaitElection(ctx) == nil && ctx.Err() == nil {
		if lease, err := n.Begin(ctx); err == nil {
			lease.Serve()
			<-lease.Context().Done()
		}
	}
}

// NextAddress returns an unused loopback address.
func (ns *Nodes) NextAddress() string {
	ns.nextPort++
	return Loopback(ns.nextPort - 1)
}

// Add founds the cluster or joins it, with a main that has yet to start.
func (ns *Nodes) Add() *Node {
	t := ns.t
	t.Helper()
	n := &Node{Name: string(rune('a' + len(ns.All))), Dir: filepath.Join(t.TempDir(), "main"), Address: ns.NextAddress()}
	n.Log = slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", n.Name)
	folder, err := cluster.OpenFolder(n.Dir)
	require.NoError(t, err)
	defer folder.Close()
	if len(ns.All) == 0 {
		require.NoError(t, folder.Found(n.Name, n.Address))
	} else {
		require.NoError(t, folder.Join(t.Context(), func(der []byte) (admission cluster.Admission, err error) {
			request, err := x509.ParseCertificateRequest(der)
			require.NoError(t, err)
			Await(t, "the leader admits "+n.Name, func() bool {
				admission, err = ns.Leader().Admit(t.Context(), request, n.Name, n.Address)
				return err == nil
			})
			return admission, nil
		}))
	}
	ns.All = append(ns.All, n)
	t.Cleanup(n.Stop)
	return n
}

// Start runs a main from its folder.
func (ns *Nodes) Start(n *Node) {
	t := ns.t
	t.Helper()
	folder, err := cluster.OpenFolder(n.Dir)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", n.Address)
	require.NoError(t, err)
	n.Node, err = cluster.Start(cluster.Config{Folder: folder, Store: slowStore{folder.Store(), &n.Disk}, Listener: listener, Address: n.Address, Log: n.Log})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(n.Context())
	var running sync.WaitGroup
	running.Go(func() { ns.run(ctx, n) })
	n.stop = func() {
		cancel()
		running.Wait()
		assert.NoError(t, n.Close())
		assert.NoError(t, folder.Close())
	}
}

// Stop ends a main without a handover.
func (n *Node) Stop() {
	if n.stop != nil {
		n.stop()
		n.stop = nil
	}
}

// Leader waits for a main that takes writes, other than those given.
func (ns *Nodes) Leader(except ...*Node) *Node {
	ns.t.Helper()
	var i int
	Await(ns.t, "a main leads", func() bool {
		i = slices.IndexFunc(ns.All, func(n *Node) bool { return n.stop != nil && !slices.Contains(except, n) && n.Status().Leader == n.Name })
		return i >= 0
	})
	return ns.All[i]
}

// Other returns a running main that is none of those given.
func (ns *Nodes) Other(except ...*Node) *Node {
	return ns.All[slices.IndexFunc(ns.All, func(n *Node) bool { return n.stop != nil && !slices.Contains(except, n) })]
}

// AwaitHealthy waits until every running main sees only healthy voters.
func (ns *Nodes) AwaitHealthy() {
	ns.t.Helper()
	Await(ns.t, "all mains are healthy voters", func() bool {
		return !slices.ContainsFunc(ns.All, func(n *Node) bool {
			if n.stop == nil {
				return false
			}
			status := n.Status()
			return len(status.Problems) > 0 || slices.ContainsFunc(status.Mains, func(m cluster.MainStatus) bool { return m.Role == "joining" })
		})
	})
}

type slowStore struct {
	cluster.Store
	disk *sync.Mutex
}

func (s slowStore) StoreLogs(logs []*raft.Log) error {
	s.disk.Lock()
	defer s.disk.Unlock()
	return s.Store.StoreLogs(logs)
}
