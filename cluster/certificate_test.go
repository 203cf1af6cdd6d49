package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMainsRenewTheirOwnCertificatesAndReturnAfterExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		folder, err := OpenFolder(t.TempDir())
		require.NoError(t, err)
		defer folder.Close()
		require.NoError(t, folder.Found("a", "127.0.0.1:1"))
		keys, err := readKeyring(folder.dir)
		require.NoError(t, err)
		peerKey, err := newKey()
		require.NoError(t, err)
		server := (&Node{keys: keys, certificate: &ownCertificate{keys: keys, key: folder.key, hosts: []string{InternalName}}}).serverTLS()
		peer := clientTLS(keys.ca, (&ownCertificate{keys: keys, key: peerKey}).get)

		meet := func() *x509.Certificate {
			near, far := net.Pipe()
			defer near.Close()
			accepted, dialled := tls.Server(far, server), tls.Client(near, peer)
			go func() {
				defer far.Close()
				_, _ = accepted.Write([]byte{0})
			}()
			_, err := dialled.Read(make([]byte, 1))
			require.NoError(t, err)
			_, isMain := Holder(new(accepted.ConnectionState()), RoleMain)
			assert.True(t, isMain)
			id, _ := Holder(new(dialled.ConnectionState()), RoleMain)
			assert.Equal(t, folder.id, id, "a main keeps its identity")
			return dialled.ConnectionState().PeerCertificates[0]
		}

		first := meet()
		time.Sleep(20*day - time.Second)
		assert.Equal(t, first, meet())
		time.Sleep(time.Second)
		assert.Equal(t, first.NotAfter.Add(20*day), meet().NotAfter)
		time.Sleep(400 * day)
		assert.Equal(t, first.NotAfter.Add(420*day), meet().NotAfter)
	})
}

func TestAFleetsHandshakesArePacedAndAPeersAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace := newHandshakes()
		var admitted, refused atomic.Int32
		var fleet sync.WaitGroup
		for range 2000 {
			fleet.Go(func() {
				conn := &pacedConn{}
				defer conn.yield()
				if pace.admit(context.Background(), &tls.ClientHelloInfo{Conn: conn}) == nil {
					admitted.Add(1)
				} else {
					refused.Add(1)
				}
			})
		}
		synctest.Wait()
		assert.EqualValues(t, handshakeBurst, admitted.Load())
		assert.InDelta(t, 2000-handshakeBurst-5*handshakeRate, refused.Load(), 1, "those that would wait too long are told at once")

		began := time.Now()
		require.NoError(t, pace.admit(t.Context(), &tls.ClientHelloInfo{Conn: &pacedConn{}, SupportedProtos: []string{protoPulse}}))
		assert.Zero(t, time.Since(began))

		time.Sleep(time.Second)
		assert.InDelta(t, handshakeBurst+handshakeRate, admitted.Load(), 1)
		fleet.Wait()

		near, far := net.Pipe()
		slow := &pacedConn{Conn: near}
		require.NoError(t, pace.admit(t.Context(), &tls.ClientHelloInfo{Conn: slow}))
		assert.Error(t, pace.admit(t.Context(), &tls.ClientHelloInfo{Conn: &pacedConn{}}), "one is computed at a time")
		fleet.Go(func() { _, _ = slow.Write([]byte{0}) })
		assert.NoError(t, pace.admit(t.Context(), &tls.ClientHelloInfo{Conn: &pacedConn{}}), "but none waits for a caller that does not read")
		far.Close()
		fleet.Wait()
	})
}
