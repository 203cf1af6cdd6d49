package sites_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/qualify/rig"
)

// expiry returns that of the certificate which a main serves, even if it has passed.
func expiry(p *regenttest.Publisher, m *rig.Main) time.Time {
	conn, err := tls.Dial("tcp", p.Edges[m], &tls.Config{ServerName: app, InsecureSkipVerify: true})
	if err != nil {
		return time.Time{}
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].NotAfter
}

func TestShortLivedCertificatesRenewAcrossFailovers(t *testing.T) {
	t.Parallel()
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 3, Brokers: 1}, 7*time.Second)
	p.AwaitLinks()
	p.MustRegent("publish", app, "--port", strconv.Itoa(serve(t, "one")))
	awaitRenewal := func() {
		var latest time.Time
		for _, m := range p.Mains {
			if at := expiry(p, m); at.After(latest) {
				latest = at
			}
		}
		for _, m := range p.Mains {
			regenttest.Await(t, "main "+m.Name+" serves a newer certificate", func() bool { return expiry(p, m).After(latest) })
		}
	}
	for range 2 {
		leader := p.Leader()
		member := p.Mains[0]
		if member == leader {
			member = p.Mains[1]
		}
		visitor := p.Visitor(member)
		visitor.Transport.(*http.Transport).TLSClientConfig.InsecureSkipVerify = true // a busy machine can miss so short a life
		regenttest.Await(t, "the member serves", func() bool { return visit(visitor, app) == "one" })
		echoes := socket(t, visitor, app)
		leader.Kill()
		p.Heal()
		awaitRenewal()
		assert.True(t, echoes())
	}

	p.World.CA.RateLimited.Store(true)
	regenttest.Await(t, "expiry is an alert that names the cause", func() bool {
		items := open(p, "certificate.expiring")
		return len(items) == 1 && strings.Contains(items[0].Message, "too many orders")
	})
	assert.Contains(t, p.AwaitSite(app, sites.Certificate).Problem, "too many orders", "an expired site is not live")
	p.World.CA.RateLimited.Store(false)
	p.MustRegent("site", "retry", app, "--detach")
	regenttest.Await(t, "renewal clears it", func() bool { return len(open(p, "certificate.expiring")) == 0 })
	p.AwaitSite(app, sites.Live)
}

func TestBackingOffFromTheCASurvivesFiveLeaders(t *testing.T) {
	t.Parallel()
	const names = 200
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 1, Brokers: 1}, 0)
	p.World.CA.RateLimited.Store(true)
	for i := range names {
		regenttest.Post[sites.Site](p.Cluster, client.Path("sites"), sites.NewSite{Hostname: fmt.Sprintf("s%d.example.test", i), Spec: sites.Spec{Port: 1, OwnCertificate: true}})
	}
	stuck := awaitProblem(t, p, "s0.example.test", "too many orders")
	assert.Equal(t, sites.Certificate, stuck.State)
	require.NotNil(t, stuck.NextAttempt)
	assert.Greater(t, time.Until(*stuck.NextAttempt), 30*time.Minute)

	// Each leader goes through the names in order, so one that forgot would begin again.
	refused := func() (orders []string) {
		return postgrestest.Value[[]string](t, p.DB, `SELECT array_agg(name || order_id) FROM certificates WHERE last_error LIKE '%too many orders%'`)
	}
	for range 5 {
		before := refused()
		p.Leader().Kill() // and certmagic's own pacing with it
		p.Heal()
		regenttest.Await(t, "the new leader orders", func() bool { return len(refused()) > len(before)+4 })
		require.Subset(t, refused(), before)
	}
}
