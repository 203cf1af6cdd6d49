package regenttest

import (
	"net/http"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

// Person is someone other than the first owner.
type Person struct {
	ID, Name string
	Token    string // of full scope
	Client   *client.Client
}

// NewPerson adds a person with a role, a token and no grants.
func (c *Cluster) NewPerson(name string, role api.Access) Person {
	c.t.Helper()
	Post[people.Link](c, client.Path("people"), people.Invitee{Name: api.Name(name), Role: api.Name(role)})
	own, _, err := cluster.HostAccess(c.Mains[0].Dir)
	require.NoError(c.t, err)
	host := client.New(client.Config{Mains: c.URLs(), TLS: own})
	defer host.Close()
	made, err := client.Post[people.Issued](c.t.Context(), host, client.Path("host", "token"), people.HostRequest{Person: api.Name(name)})
	require.NoError(c.t, err)
	return Person{Get[people.Person](c, client.Path("people", name)).ID, name, made.Token, c.ClientWith(made.Token)}
}

// ClientWith returns a client that shows the given token, or none.
func (c *Cluster) ClientWith(token string) *client.Client {
	c.t.Helper()
	trust, err := client.Trust(c.CAFile())
	require.NoError(c.t, err)
	theirs := client.New(client.Config{Mains: c.URLs(), Token: token, TLS: trust})
	c.t.Cleanup(theirs.Close)
	return theirs
}

// Grant replaces an operator's grants.
func (c *Cluster) Grant(p Person, projects, machines []api.Name) {
	c.t.Helper()
	grants := people.Grants{Projects: new(append([]api.Name{}, projects...)), Machines: new(append([]api.Name{}, machines...))}
	require.NoError(c.t, c.Client.Do(c.t.Context(), http.MethodPatch, client.Path("people", p.Name), people.Change{Grants: grants}, nil))
}

// Remove removes a person.
func (c *Cluster) Remove(p Person) {
	c.t.Helper()
	require.NoError(c.t, c.Client.Do(c.t.Context(), http.MethodDelete, client.Path("people", p.Name), nil, nil))
}
