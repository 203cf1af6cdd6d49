package regenttest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/machines"
)

// Simulated is a broker inside the test's process. It enrols and links as a real
// one does, and has no disk and no tmux.
type Simulated struct {
	Grant link.Grant
	Claim identity.Claim // what it enrolled with
	TLS   *tls.Config
}

// NewKey returns a key and its certificate request.
func NewKey(t testing.TB) (*ecdsa.PrivateKey, []byte) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	require.NoError(t, err)
	return key, request
}

// Invite returns the secret of a new invitation for a machine.
func (c *Cluster) Invite(name string) string {
	c.t.Helper()
	invitation := Post[identity.Invitation](c, client.Path("machines", "invitations"), identity.Invitee{Name: api.Name(name)})
	token, err := identity.ParseToken(invitation.Token, cluster.RoleMachine)
	require.NoError(c.t, err)
	return token.Secret
}

// Simulate enrols a machine that has yet to link.
func (c *Cluster) Simulate(name string) Simulated {
	c.t.Helper()
	key, request := NewKey(c.t)
	claim := identity.Claim{Secret: c.Invite(name), Request: request}
	grant := Post[link.Grant](c, client.Path("machines"), machines.Enroll{Claim: claim})
	trust, err := client.Trust(c.CAFile())
	require.NoError(c.t, err)
	trust.ServerName = link.ServerName
	return Simulated{Grant: grant, Claim: claim, TLS: trust}.With(key, grant.Certificate)
}

// With returns the same machine, showing another certificate.
func (s Simulated) With(key *ecdsa.PrivateKey, certificate []byte) Simulated {
	s.TLS = s.TLS.Clone()
	s.TLS.Certificates = []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}
	return s
}

// RefusedError is the HTTP status with which a main refused a link.
type RefusedError int

func (e RefusedError) Error() string { return fmt.Sprint("refused with ", http.StatusText(int(e))) }

// Dial opens a link, which is the caller's to serve or close.
func (s Simulated) Dial(ctx context.Context, m *rig.Main) (*link.Conn, error) {
	dialer := websocket.Dialer{TLSClientConfig: s.TLS, HandshakeTimeout: 10 * time.Second, Subprotocols: []string{link.Subprotocol}}
	ws, reply, err := dialer.DialContext(ctx, "wss://"+m.Listen+link.Path, nil)
	if reply != nil {
		defer reply.Body.Close()
	}
	if err != nil && reply != nil {
		return nil, RefusedError(reply.StatusCode)
	} else if err != nil {
		return nil, err
	}
	return link.Client(ws)
}

// Keep holds a link to m until ctx ends, with a broker's redialling and streams.
func (s Simulated) Keep(ctx context.Context, m *rig.Main, obey link.Obey, handlers ...link.Handler) {
	vitals := link.Vitals{Version: "simulated", StartedAt: time.Now(), CPUs: 4}
	for pause := link.Redial(); ctx.Err() == nil; {
		if conn, err := s.Dial(ctx, m); err == nil {
			group, ctx := errgroup.WithContext(ctx)
			group.Go(func() error { return conn.Serve(ctx, obey, handlers...) })
			group.Go(func() error {
				rosters, err := link.WatchRoster.Open(ctx, conn, struct{}{})
				for err == nil {
					err = rosters.Receive(&link.Roster{})
				}
				return err
			})
			group.Go(func() error {
				return link.KeepReporting(ctx, conn, func(context.Context) link.Vitals { return vitals })
			})
			_ = group.Wait()
			pause.Reset()
		}
		select {
		case <-time.After(pause.NextBackOff()):
		case <-ctx.Done():
		}
	}
}
