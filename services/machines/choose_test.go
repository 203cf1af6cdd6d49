package machines_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/sessions"
)

func TestLabelsChooseTheLeastBusy(t *testing.T) {
	c := start(t, regenttest.Options{Mains: 1})
	for _, name := range []string{"big", "small", "mac"} {
		c.Simulate(name)
	}
	c.Tamper(`UPDATE machines SET vitals = '{"cpus": 3}' WHERE name = 'big'`)
	c.MustRegent("machine", "label", "big", " OS = Linux ,gpu=yes", "spare=1")
	c.MustRegent("machine", "label", "small", "os=linux")
	assert.Equal(t, "Machine big has the labels gpu=yes,os=linux.", c.MustRegent("machine", "label", "big", "--remove", "SPARE"))
	assert.Equal(t, 2, c.Regent("machine", "label", "big", "gpu").Code)
	assert.Contains(t, c.Regent("machine", "label", "big", "gpu=a b").Stderr, "must be 1 to 63 letters")

	db, err := authority.Open(c.DatabaseURL)
	require.NoError(t, err)
	defer db.Close()
	linux := machines.Want{Labels: machines.Labels{"os": "linux"}}
	choose := func(want machines.Want) (api.Name, error) {
		m, err := machines.Choose(t.Context(), db, &machines.Links{}, want)
		return m.Name, err
	}
	launch := func(machine api.Name) error {
		_, err := client.Post[any](t.Context(), c.Client, client.Path("sessions"), sessions.New{Machine: machine, Command: []string{"true"}})
		return err
	}
	chosen := map[api.Name]int{}
	for range 8 {
		name, err := choose(linux)
		require.NoError(t, err)
		require.NoError(t, launch(name))
		chosen[name]++
	}
	assert.Equal(t, map[api.Name]int{"big": 6, "small": 2}, chosen)

	ann := c.NewPerson("ann", api.Operator)
	regenttest.Post[any](c.Cluster, client.Path("projects"), map[string]string{"name": "web"})
	c.Grant(ann, []api.Name{"web"}, []api.Name{"small"})
	name, _ := choose(machines.Want{Labels: linux.Labels, PersonID: ann.ID})
	assert.EqualValues(t, "small", name, "the only one that she may use")

	c.MustRegent("machine", "drain", "big")
	assert.Equal(t, http.StatusConflict, status(launch("big")))
	name, _ = choose(linux)
	assert.EqualValues(t, "small", name)
	c.Tamper(`UPDATE machines SET offline_since = now() WHERE name = 'small'`)
	_, err = choose(linux)
	assert.ErrorAs(t, err, &machines.UnavailableError{})
	c.MustRegent("machine", "undrain", "big")
	assert.NoError(t, launch("big"))

	_, err = choose(machines.Want{Labels: machines.Labels{"os": "plan9"}})
	assert.Equal(t, http.StatusUnprocessableEntity, status(err))
	assert.ErrorContains(t, launch(""), "several machines")
}
