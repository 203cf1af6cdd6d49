package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people/signin"
)

// BenchmarkPeople times a sign-in, and the check of a token among few and many.
func BenchmarkPeople(b *testing.B) {
	c := regenttest.Start(b, regenttest.Options{Mains: 1})
	account := c.SignUp("someone", api.Viewer)
	measure("sign in with a password and a code", 21, func() time.Duration {
		attempt, began := c.Attempt(account), time.Now()
		regenttest.Post[signin.Login](c, client.Path("sign-in"), attempt)
		return time.Since(began)
	})
	get := func(path string) func() time.Duration {
		return func() time.Duration {
			began := time.Now()
			_, err := client.Get[api.None](b.Context(), c.Client, path)
			require.NoError(b, err)
			return time.Since(began)
		}
	}
	measure("a request that checks no token", 2001, get("/healthz"))
	measure("cluster status, among 23 tokens", 2001, get(client.Path("cluster")))
	c.Tamper(`INSERT INTO tokens (id, hash, person_id, kind, name, scope, address, expires_at)
		SELECT n, sha256(n::text::bytea), (SELECT min(id) FROM people), 'token', n, 'read', '', now() + interval '1 day' FROM generate_series(1, 100000) n;
		ANALYZE tokens`)
	measure("cluster status, among 100,000 tokens", 2001, get(client.Path("cluster")))
}
