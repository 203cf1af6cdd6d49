package cluster_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/regenttest"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func TestANewcomerHasNoVoteUntilItHasCaughtUp(t *testing.T) {
	t.Parallel()
	ns := regenttest.StartNodes(t, 1, regenttest.Lead)
	a, b := ns.All[0], ns.Add()
	b.Disk.Lock()
	ns.Start(b)
	regenttest.Await(t, "a hears that b's disk is stuck", func() bool {
		return a.Status().Mains[1].Problem == "its disk is not completing Raft's writes"
	})
	assert.Equal(t, "joining", a.Status().Mains[1].Role)
	ns.Start(ns.Add()) // a commits this alone, so b has no vote

	b.Disk.Unlock()
	ns.AwaitHealthy()
	assert.Len(t, b.Status().Mains, 3)
}

func TestSnapshotsCarryTheStateThroughRestartsAndToNewcomers(t *testing.T) {
	t.Parallel()
	const marks = 700 // more than Raft keeps behind a snapshot
	ns := regenttest.StartNodes(t, 1, func(ctx context.Context, n *regenttest.Node) {
		for n.AwaitElection(ctx) == nil && ctx.Err() == nil {
			if lease, err := n.Begin(ctx); err == nil {
				for count := uint64(1); lease.Authority.Epoch == 1 && count <= marks; count++ {
					assert.NoError(t, lease.Record(ctx, cluster.Mark{Database: "db", Count: count}))
				}
				lease.Serve()
				<-lease.Context().Done()
			}
		}
	})
	a := ns.All[0]
	regenttest.Await(t, "a snapshot is taken", func() bool {
		taken, _ := filepath.Glob(filepath.Join(a.Dir, "snapshots", "*[0-9]"))
		return len(taken) > 0
	})
	a.Stop()
	folder, err := cluster.OpenFolder(a.Dir)
	require.NoError(t, err)
	first, err := folder.Store().FirstIndex()
	require.NoError(t, err)
	require.NoError(t, folder.Close())
	require.Greater(t, first, uint64(1), "the log was not cut")

	ns.Start(a)
	b := ns.Add()
	ns.Start(b)
	ns.AwaitHealthy()
	for _, n := range ns.All {
		assert.Equal(t, cluster.Mark{Database: "db", Count: marks}, n.Mark())
		assert.Greater(t, n.Status().Epoch, cluster.Epoch(1))
	}
}

func TestAMainThatWasAwayAcceptsALeaderItNeverMet(t *testing.T) {
	t.Parallel()
	ns := regenttest.StartNodes(t, 3, regenttest.Lead)
	away := ns.Other(ns.Leader())
	away.Stop()
	d := ns.Add()
	ns.Start(d)
	regenttest.Await(t, "d leads", func() bool {
		if heir, err := ns.Leader().Heir(d.Name); err == nil {
			_ = ns.Leader().HandOver(t.Context(), heir)
		}
		return ns.Leader() == d
	})

	away.Address = ns.NextAddress() // and it has moved, too
	ns.Start(away)
	ns.AwaitHealthy()
	regenttest.Await(t, "the roster has its new address", func() bool {
		m, _ := d.Roster().Find(away.Name)
		return m.Address == away.Address
	})
}

func TestOnlyAKeyOnTheRosterIsAPeer(t *testing.T) {
	t.Parallel()
	a := regenttest.StartNodes(t, 2, regenttest.Lead).All
	asPeer, _, err := cluster.HostAccess(a[1].Dir)
	require.NoError(t, err)
	fetchKeys := func(certificate func(*tls.CertificateRequestInfo) (*tls.Certificate, error)) []byte {
		config := asPeer.Clone()
		config.NextProtos, config.GetClientCertificate = []string{"regent-ask/1"}, certificate
		conn, err := tls.Dial("tcp", a[0].Address, config)
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(regenttest.Patience)))
		_, _ = io.WriteString(conn, `"keys" `) // it may have hung up already
		reply := make([]byte, 1)
		n, _ := io.ReadFull(conn, reply)
		return reply[:n]
	}
	issued := func(role cluster.Role, key *ecdsa.PrivateKey) func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			der, err := a[0].Keys().Issue(role, key.Public())
			return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
		}
	}
	own, err := asPeer.GetClientCertificate(nil)
	require.NoError(t, err)
	peerKey := own.PrivateKey.(*ecdsa.PrivateKey)
	otherKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)

	assert.NotEmpty(t, fetchKeys(issued(cluster.RoleMain, peerKey)), "a peer")
	assert.Empty(t, fetchKeys(nil), "no certificate")
	assert.Empty(t, fetchKeys(issued(cluster.RoleMachine, otherKey)), "a broker")
	assert.Empty(t, fetchKeys(issued(cluster.RoleMachine, peerKey)), "a broker's certificate, even for a listed key")
	assert.Empty(t, fetchKeys(issued(cluster.RoleMain, otherKey)), "what a removed main could sign with the CA")
}

func TestAFolderThatCannotBeTrustedIsRefused(t *testing.T) {
	t.Parallel()
	a := regenttest.StartNodes(t, 1, regenttest.Lead).All[0]
	_, err := cluster.OpenFolder(a.Dir)
	assert.ErrorContains(t, err, "another main is using")
	a.Stop()
	_, err = cluster.OpenFolder(filepath.Dir(a.Dir))
	assert.ErrorContains(t, err, "holds other files")

	for _, lost := range []string{"raft.db", "identity.json", "roster.json"} {
		dir := filepath.Join(t.TempDir(), "copy")
		require.NoError(t, os.CopyFS(dir, os.DirFS(a.Dir)))
		require.NoError(t, os.Remove(filepath.Join(dir, lost)))
		_, err := cluster.OpenFolder(dir)
		assert.ErrorContains(t, err, "the data folder is incomplete", lost)
	}

	require.NoError(t, os.WriteFile(filepath.Join(a.Dir, "identity.json"), []byte(`{"format": 99, "value": {}}`), 0o600))
	_, err = cluster.OpenFolder(a.Dir)
	assert.ErrorContains(t, err, "has format 99")
}

func TestAnInterruptedFoundingIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	for _, blocked := range []string{"keyring.json", "ca.pem"} {
		dir := t.TempDir()
		folder, err := cluster.OpenFolder(dir)
		require.NoError(t, err)
		require.NoError(t, os.Mkdir(filepath.Join(dir, blocked), 0o700))
		require.Error(t, folder.Found("a", "127.0.0.1:1"))
		require.NoError(t, folder.Close())
		assert.False(t, cluster.Joined(dir))

		require.NoError(t, os.Remove(filepath.Join(dir, blocked)))
		folder, err = cluster.OpenFolder(dir)
		require.NoError(t, err)
		require.NoError(t, folder.Found("a", "127.0.0.1:1"))
		require.NoError(t, folder.Close())
		assert.True(t, cluster.Joined(dir))
	}
}
