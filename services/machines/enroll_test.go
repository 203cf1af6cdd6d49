package machines_test

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/machines"
)

func TestEnrolment(t *testing.T) {
	c := start(t, regenttest.Options{Mains: 1})
	enroll := func(claim identity.Claim, hostname string) error {
		_, err := client.Post[link.Grant](t.Context(), c.Client, client.Path("machines"), machines.Enroll{Claim: claim, Hostname: api.Name(hostname)})
		return err
	}

	t.Run("of many keys that race for a token, one wins", func(t *testing.T) {
		secret := c.Invite("")
		refusals := make([]int, 12)
		var racing sync.WaitGroup
		for i := range refusals {
			_, request := regenttest.NewKey(t)
			racing.Go(func() {
				refusals[i] = status(enroll(identity.Claim{Secret: secret, Request: request}, fmt.Sprint("racer", i)))
			})
		}
		racing.Wait()
		assert.Subset(t, []int{0, http.StatusUnauthorized}, refusals)
		assert.Equal(t, 1, c.Count(`SELECT count(*) FROM machines`))
	})

	t.Run("a token lasts ten minutes", func(t *testing.T) {
		_, request := regenttest.NewKey(t)
		claim := identity.Claim{Secret: c.Invite("late"), Request: request}
		c.Tamper(`UPDATE invitations SET expires_at = expires_at - interval '10 minutes' WHERE name = 'late'`)
		assert.Equal(t, http.StatusUnauthorized, status(enroll(claim, "")))
	})

	t.Run("a certificate is for clients only, lasts 30 days, and suits a clock that is behind", func(t *testing.T) {
		s := c.Simulate("slow")
		leaf, err := x509.ParseCertificate(s.Grant.Certificate)
		require.NoError(t, err)
		assert.Equal(t, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, leaf.ExtKeyUsage)
		assert.WithinDuration(t, time.Now().Add(30*24*time.Hour), leaf.NotAfter, 5*time.Minute)
		assert.Equal(t, 1, c.Count(`SELECT count(*) FROM machines WHERE name = 'slow' AND expires_at - renew_at = interval '10 days'`))

		s.TLS.Time = func() time.Time { return time.Now().Add(-time.Minute) }
		assert.True(t, leaf.NotBefore.Before(s.TLS.Time()))
		assert.True(t, c.admits(c.Mains[0], s))
	})

	t.Run("a spent token repeats a lost reply, and renews nothing", func(t *testing.T) {
		s := c.Simulate("again")
		require.NoError(t, enroll(s.Claim, ""))
		c.Tamper(`UPDATE invitations SET expires_at = now() - interval '25 hours' WHERE name = 'again'`)
		assert.Equal(t, http.StatusUnauthorized, status(enroll(s.Claim, "")))
	})

	t.Run("a revoked machine's name can be used again, and its key and token cannot", func(t *testing.T) {
		old := c.Simulate("laptop")
		id := c.machine("laptop").ID
		c.MustRegent("machine", "revoke", "laptop")
		assert.Equal(t, http.StatusUnauthorized, status(enroll(old.Claim, "")))
		assert.Equal(t, http.StatusConflict, status(enroll(identity.Claim{Secret: c.Invite("other"), Request: old.Claim.Request}, "")))
		assert.True(t, c.admits(c.Mains[0], c.Simulate("laptop")))
		assert.NotNil(t, c.machine("laptop."+id).RevokedAt)
	})
}
