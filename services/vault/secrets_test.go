package vault_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/vault"
)

func piped(t *testing.T, c *regenttest.Cluster, input string, args ...string) regenttest.Result {
	t.Helper()
	cmd := c.Command(t.Context(), args...)
	cmd.Stdin = strings.NewReader(input)
	return regenttest.Run(t, cmd)
}

func TestSecretsAndGrants(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	c.MustRegent("project", "create", "web")
	c.MustRegent("project", "create", "shop")
	show := func(name string) vault.Secret { return regenttest.Get[vault.Secret](c, client.Path("secrets", name)) }
	post := func(body string) regenttest.Reply {
		return c.Send(c.Leader(), regenttest.Request{Method: http.MethodPost, Path: client.Path("secrets"), Body: body, Token: c.Token})
	}

	require.Equal(t, http.StatusCreated, post(`{"name":" Db-password ","value":"canary"}`).Status)
	require.Equal(t, []string{"Db-password", "DB_PASSWORD"}, []string{show("DB-PASSWORD").Name, show("db-password").Variable})
	for body, status := range map[string]int{
		`{"name":"db-password","value":"canary"}`:                          409,
		`{"name":"a=canary","value":"canary"}`:                             422,
		`{"name":"a","value":""}`:                                          422,
		`{"name":"a","value":"canary\u0000"}`:                              422,
		`{"name":"a","value":"canary\ud800"}`:                              422,
		`{"name":"a","value":"canary","variable":"1"}`:                     422,
		`{"name":"a","value":"canary","projects":["none"]}`:                422,
		`{"name":"a","value":"` + strings.Repeat("canary", 11_000) + `"}`:  422,
		`{"name":"a","value":"` + strings.Repeat("canary", 175_000) + `"}`: 413,
	} {
		reply := post(body)
		require.Equal(t, status, reply.Status, "%.60s", body)
		require.NotContains(t, reply.Body, "canary")
	}
	for _, args := range [][]string{{"a", "canary"}, {"a=canary"}} {
		result := c.Regent(append([]string{"secret", "set"}, args...)...)
		require.Equal(t, 2, result.Code)
		require.NotContains(t, result.Stderr, "canary")
	}
	require.Contains(t, piped(t, c, "\xff", "secret", "set", "a").Stderr, "UTF-8")

	// Two projects each have their own value for one variable, and neither two.
	for _, project := range []string{"web", "shop", "web"} {
		require.Zero(t, piped(t, c, "db_url=postgres://"+project, "secret", "import", "-", "--project", project).Code)
	}
	set(t, c, "web.db_url", "replaced")
	url := show("web.db_url")
	require.Equal(t, []any{"db_url", 3, []api.Name{"web"}}, []any{url.Variable, url.Version, url.Projects})
	require.Contains(t, c.Regent("secret", "grant", "shop.db_url", "web").Stderr, "regent secret revoke web.db_url web")
	c.MustRegent("secret", "revoke", "web.db_url", "web")
	require.Contains(t, c.Regent("secret", "revoke", "web.db_url", "web").Stderr, "is not granted")
	c.MustRegent("secret", "grant", "shop.db_url", "web")
	require.NotContains(t, c.MustRegent("secret", "list", "--project", "web"), "web.db_url")
	c.MustRegent("secret", "delete", "shop.db_url")
	require.Zero(t, c.Count(`SELECT count(*) FROM secret_grants`))

	// An import is whole or nothing.
	var large string
	for _, name := range "ABCDE" {
		large += string(name) + "=" + strings.Repeat("x", vault.MaxValue) + "\n"
	}
	require.Contains(t, piped(t, c, large, "secret", "import", "-", "--project", "web").Stderr, "256 KiB")
	require.Contains(t, piped(t, c, "A=1\na=2", "secret", "import", "-").Stderr, "twice")
	require.Len(t, regenttest.Get[api.List[vault.Secret]](c, client.Path("secrets")).Items, 2)

	// A credential is out of reach of the API, and of any grant.
	tamper(t, c, `INSERT INTO credentials (name, value) VALUES ('provider', '')`)
	require.Contains(t, c.Regent("secret", "grant", "provider", "web").Stderr, "no secret has that name")
	_, err := c.DB.Exec(t.Context(), `SELECT regent_admit(); INSERT INTO secret_grants VALUES ('provider', 'X', 'web')`)
	require.ErrorContains(t, err, "foreign key")

	operator := c.NewPerson("ann", api.Operator)
	require.Equal(t, http.StatusForbidden, c.Send(c.Leader(), regenttest.Request{Method: http.MethodPut, Path: client.Path("secrets", "db-password", "projects", "web"), Token: operator.Token}).Status)
}
