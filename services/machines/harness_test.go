package machines_test

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/machines"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

type fleet struct {
	*regenttest.Cluster
	t *testing.T
}

func start(t *testing.T, options regenttest.Options) fleet {
	t.Parallel()
	return fleet{regenttest.Start(t, options), t}
}

func (c fleet) machine(name string) machines.Machine {
	return regenttest.Get[machines.Machine](c.Cluster, client.Path("machines", name))
}

func (c fleet) await(name, what string, done func(machines.Machine) bool) {
	c.t.Helper()
	regenttest.Await(c.t, name+" "+what, func() bool { return done(c.machine(name)) })
}

func (c fleet) awaitRow(what, condition string) {
	c.t.Helper()
	regenttest.Await(c.t, what, func() bool { return c.Count(`SELECT count(*) FROM `+condition) > 0 })
}

func (c fleet) inbox() []inbox.Item {
	return regenttest.Get[api.List[inbox.Item]](c.Cluster, client.Path("inbox")).Items
}

func (c fleet) awaitItem() inbox.Item {
	c.t.Helper()
	regenttest.Await(c.t, "the inbox has an item", func() bool { return len(c.inbox()) > 0 })
	items := c.inbox()
	require.Len(c.t, items, 1)
	return items[0]
}

// keep links a simulated broker to every main until the test or stop ends it.
func (c fleet) keep(s regenttest.Simulated, handlers ...link.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	for _, m := range c.Mains {
		running.Go(func() { s.Keep(ctx, m, func(link.Authority) (context.Context, error) { return ctx, nil }, handlers...) })
	}
	stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(stop)
	return stop
}

// admits shows m a certificate, and leaves the machine's links alone.
func (c fleet) admits(m *rig.Main, s regenttest.Simulated) (admitted bool) {
	c.t.Helper()
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: s.TLS, DisableKeepAlives: true}}
	regenttest.Await(c.t, "main "+m.Name+" answers", func() bool {
		reply, err := web.Get(m.URL() + link.SelfPath)
		if err == nil {
			reply.Body.Close()
			admitted = reply.StatusCode == http.StatusOK
		}
		return err == nil
	})
	return admitted
}

// issuer signs machines' certificates as the cluster that made grant would.
func (c fleet) issuer(grant link.Grant) func(key any, expires time.Time) []byte {
	t := c.t
	var keyring struct {
		Value struct {
			Key []byte `json:"ca_key"`
		}
	}
	data, err := os.ReadFile(filepath.Join(c.Mains[0].Dir, "keyring.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &keyring))
	caKey, err := x509.ParseECPrivateKey(keyring.Value.Key)
	require.NoError(t, err)
	ca, err := x509.ParseCertificate(grant.CA)
	require.NoError(t, err)
	return func(key any, expires time.Time) []byte {
		certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
			Subject: pkix.Name{OrganizationalUnit: []string{"machine"}}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
			NotBefore: expires.AddDate(0, 0, -30), NotAfter: expires,
		}, ca, key, caKey)
		require.NoError(t, err)
		return certificate
	}
}

func status(err error) int {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem.Status
	}
	return 0
}
