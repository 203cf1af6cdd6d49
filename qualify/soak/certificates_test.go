package soak

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
)

// BenchmarkCertificatesFallingDue has the CA refuse 200 certificates while the
// leader is killed five times. At certmagic's pace that takes three minutes.
func BenchmarkCertificatesFallingDue(b *testing.B) {
	const names, kills, inFlight = 200, 5, 4
	p := regenttest.StartPublisher(b, regenttest.Options{Mains: 3, Brokers: 1}, 0)
	p.World.CA.RateLimited.Store(true)
	for i := range names {
		regenttest.Post[sites.Site](p.Cluster, client.Path("sites"), sites.NewSite{Hostname: fmt.Sprintf("s%d.example.test", i), Spec: sites.Spec{Port: 1, OwnCertificate: true}})
	}
	for refused, killed := 0, 0; refused < names; {
		before := refused
		regenttest.Await(b, "more are refused", func() bool {
			refused = p.Count(`SELECT count(*) FROM certificates WHERE last_error LIKE '%too many orders%' AND next_order > now() + '30 minutes'`)
			return refused > before
		})
		if killed < kills && refused > (killed+1)*names/(kills+1) {
			killed++
			p.Leader().Kill()
			p.Heal()
		}
	}
	orders := int(p.World.CA.Orders.Load())
	fmt.Printf("%s: %d orders for %d names, over %d epochs\n", b.Name(), orders, names, p.Status().Epoch)
	assert.Greater(b, int(p.Status().Epoch), kills)
	assert.LessOrEqual(b, orders, names+kills*inFlight, "only an order whose answer died with its leader is placed again")
}
