package machines_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/regenttest"
)

// The pace itself is tested in package cluster, and that it costs no election
// in BenchmarkFleet, which has the processors to itself.
func TestAThousandBrokersReconnectAtOnce(t *testing.T) {
	c := fleet{regenttest.Start(t, regenttest.Options{Mains: 1}), t} // not in parallel: it would starve the others
	first := c.Simulate("first")
	first.TLS.CurvePreferences = []tls.CurveID{tls.CurveP256} // the cheapest under the race detector
	issue := c.issuer(first.Grant)
	var brokers []regenttest.Simulated
	var keyIDs []string
	for range 1000 {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		public, err := x509.MarshalPKIXPublicKey(key.Public())
		require.NoError(t, err)
		brokers, keyIDs = append(brokers, first.With(key, issue(key.Public(), time.Now().AddDate(0, 0, 20)))), append(keyIDs, link.KeyID(public))
	}
	c.Tamper(`INSERT INTO machines (id, name, key_id, expires_at, renew_at)
		SELECT key, key, key, now() + '20 days', now() + '10 days' FROM unnest('{` + strings.Join(keyIDs, ",") + `}'::text[]) key`)

	var following atomic.Int32
	for _, s := range brokers {
		c.keep(s, link.Follow.Stream(func(ctx context.Context, _ link.Following, _ *link.Stream) error {
			following.Add(1)
			defer following.Add(-1)
			<-ctx.Done()
			return nil
		}))
	}
	for n := range len(brokers) {
		regenttest.Await(t, "one more broker follows the leader", func() bool { return int(following.Load()) > n })
	}
}
