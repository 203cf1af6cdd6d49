package people_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
)

func TestGrantsSayWhereAnOperatorRuns(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1})
	c.MustRegent("project", "create", "web")
	c.MustRegent("project", "create", "payroll")
	operator, viewer, owner := c.NewPerson("op", api.Operator), c.NewPerson("view", api.Viewer), c.NewPerson("own", api.Owner)
	may := func(p regenttest.Person, project string) bool {
		return c.Count(`SELECT count(*) FROM machines WHERE may_run($1, NULLIF($2, ''), id)`, p.ID, project) == 1
	}
	patch := func(p regenttest.Person, body string) regenttest.Reply {
		return c.Send(c.Leader(), regenttest.Request{Method: http.MethodPatch, Path: "/api/v1/people/" + p.Name, Token: c.Token, Body: body})
	}

	require.True(t, may(owner, "payroll"))
	require.False(t, may(viewer, ""))
	c.Grant(operator, []api.Name{"web"}, nil)
	require.False(t, may(operator, "web"), "the machine is not granted")
	c.Grant(operator, []api.Name{" Web", "web"}, []api.Name{"m1"})
	require.True(t, may(operator, "web"))
	require.True(t, may(operator, ""))
	require.False(t, may(operator, "payroll"))

	require.Contains(t, patch(operator, `{"projects": [], "machines": ["m9"]}`).Body, "no machine is named m9")
	require.True(t, may(operator, "web"), "a refused change changes nothing")
	require.Contains(t, patch(viewer, `{"machines": ["m1"]}`).Body, "only an operator")
	require.Equal(t, http.StatusOK, patch(operator, `{"role": "Viewer"}`).Status)
	require.Equal(t, http.StatusOK, patch(operator, `{"role": "operator"}`).Status)
	require.False(t, may(operator, ""), "grants end with the role")
	c.Remove(owner)
	require.False(t, may(owner, ""))
}
