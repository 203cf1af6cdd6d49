package bench

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/vault"
)

func timeCalls(name string, n int, call func()) {
	measure(name, n, func() time.Duration {
		began := time.Now()
		call()
		return time.Since(began)
	})
}

func BenchmarkSecrets(b *testing.B) {
	for _, size := range []int{100, 1000} {
		c := regenttest.Start(b, regenttest.Options{Mains: 3, Brokers: 1})
		fmt.Printf("\n%d secrets in each of 10 projects\n", size)
		var env strings.Builder
		for i := range size {
			fmt.Fprintf(&env, "KEY_%d=%s%s%s\n", i, api.NewID(), api.NewID(), api.NewID())
		}
		file := filepath.Join(b.TempDir(), ".env")
		require.NoError(b, os.WriteFile(file, []byte(env.String()), 0o600))
		for i := range 10 {
			c.MustRegent("project", "create", fmt.Sprint("p", i))
		}
		imported := 0
		timeCalls("CLI: import one project's", 10, func() {
			c.MustRegent("secret", "import", file, "--project", fmt.Sprint("p", imported))
			imported++
		})
		timeCalls("API: set one", 51, func() {
			require.NoError(b, c.Client.Do(b.Context(), http.MethodPut, client.Path("secrets", "p3.KEY_7"), vault.Setting{Value: api.NewID()}, nil))
		})
		timeCalls("API: list a page", 51, func() { regenttest.Get[api.List[vault.Secret]](c, client.Path("secrets")+"?project=p7") })
		timeCalls("CLI: list all", 5, func() { c.MustRegent("secret", "list") })
		for _, project := range []string{"", "p3"} {
			timeCalls(fmt.Sprintf("CLI: run true in project %q", project), 11, func() { c.MustRegent("run", "--project", project, "--", "true") })
			timeCalls(fmt.Sprintf("CLI: print 10 MB in project %q", project), 3, func() {
				c.MustRegent("run", "--project", project, "--", "sh", "-c", "head -c 7500000 /dev/urandom | base64")
			})
		}
		timeCalls("CLI: rotate the key", 3, func() { c.MustRegent("secret", "rotate-key") })
	}
}

func BenchmarkAudit(b *testing.B) {
	for _, size := range []int{20_000, 200_000} {
		c := regenttest.Start(b, regenttest.Options{Mains: 1})
		fmt.Printf("\n%d audit records\n", size)
		_, err := c.DB.Exec(b.Context(), fmt.Sprintf(`SELECT regent_admit();
			INSERT INTO audit (at, generation, epoch, actor, address, action, subject, refusal)
			SELECT '2026-01-01Z'::timestamptz + n * interval '1 minute', 1, 2 + n / 5000, 'person' || n %% 20, '10.0.0.' || n %% 50,
				(ARRAY['session.create', 'session.running', 'session.exited', 'secret.set'])[1 + n %% 4], left(md5((n / 3)::text), 16),
				CASE n %% 100 WHEN 0 THEN 'forbidden' ELSE '' END
			FROM generate_series(1, %d) n; ANALYZE audit`, size))
		require.NoError(b, err)
		for _, query := range []string{
			"", "cursor=500", "actor=person7", "action=secret", "action=cluster", "subject=c4ca4238a0b92382", "outcome=refused", "epoch=2",
			"until=2026-01-02T00:00:00Z", "since=2030-01-01T00:00:00Z", "address=10.9.9.9", "actor=person7&action=session.create",
		} {
			timeCalls("API: a page of ?"+query, 21, func() { regenttest.Get[api.List[any]](c, client.Path("audit")+"?"+query) })
		}
		timeCalls("CLI: list", 11, func() { c.MustRegent("audit", "list") })
		timeCalls("API: export", 3, func() { c.Send(c.Leader(), regenttest.Request{Path: client.Path("audit", "export"), Token: c.Token}) })
		timeCalls("CLI: export", 3, func() { c.MustRegent("audit", "export") })
	}
}

// BenchmarkRefusals fails if a flood of them costs an election.
func BenchmarkRefusals(b *testing.B) {
	c := regenttest.Start(b, regenttest.Options{Mains: 3})
	trust, err := client.Trust(c.CAFile())
	require.NoError(b, err)
	epoch, end := c.Status().Epoch, time.Now().Add(10*time.Second)
	var flood sync.WaitGroup
	for _, url := range slices.Repeat(c.URLs(), 32) {
		flood.Go(func() {
			stranger := client.New(client.Config{Mains: []string{url}, TLS: trust})
			defer stranger.Close()
			for time.Now().Before(end) {
				assert.Error(b, stranger.Do(b.Context(), http.MethodDelete, client.Path("secrets", api.NewID()), nil, nil))
			}
		})
	}
	flood.Wait()
	fmt.Printf("96 strangers for 10 s: %d refusals so far in %d records, and %d elections\n",
		c.Count(`SELECT sum(count)::int FROM audit WHERE refusal <> ''`), c.Count(`SELECT count(*) FROM audit WHERE refusal <> ''`), c.Status().Epoch-epoch)
	require.Equal(b, epoch, c.Status().Epoch)
}
