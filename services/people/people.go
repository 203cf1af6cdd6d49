// Package people knows who is calling, and what they have been granted.
//
// A person holds credentials: logins for browsers, and tokens for programs.
// Each is shown once, stored hashed, and checked against the database on every
// request, so a revocation that has committed holds on every main. There is
// always an owner who has joined. Package signin is how a person gets a login.
package people

import (
	"context"
	"embed"
	"net/http"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/convoy"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// Migrations holds the tables of people, their credentials and their grants.
//
//go:embed *.sql
var Migrations embed.FS

// Person is someone who may use the cluster, or has been invited to.
type Person struct {
	ID        string     `json:"id"`
	Name      api.Name   `json:"name"`
	Role      api.Access `json:"role"`
	Invited   bool       `json:"invited"`  // and has yet to accept
	SignsIn   bool       `json:"signs_in"` // has chosen a password
	Projects  []api.Name `json:"projects"`
	Machines  []api.Name `json:"machines"`
	CreatedAt time.Time  `json:"created_at"`
}

// Service keeps people and checks their credentials.
type Service struct {
	DB   *authority.DB
	Keys *cluster.Keyring
	// Dashboard is the URL that links begin with. Without one, a link leads to
	// where the request for it was sent.
	Dashboard string
	// OnRemove ends what other features hold for a person, in the transaction
	// that removes them.
	OnRemove []Hook
	// OnNarrow ends what a person may no longer have. It runs after OnRemove, and
	// in every change that leaves a person less than an owner.
	OnNarrow []Hook

	lookups convoy.Convoy[[]byte, []holder]
}

// Hook is another feature's part in a change to a person.
type Hook func(ctx context.Context, tx *authority.Tx, personID string) error

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	const created = http.StatusCreated
	return []api.Route{
		api.Write("person.invite", api.Spec{Pattern: "POST /api/v1/people", Summary: "Invite a person", Access: api.Owner, Sensitive: true, Status: created}, s.invite),
		api.Read(api.Spec{Pattern: "GET /api/v1/people", Summary: "List people by name", Access: api.Owner}, list),
		api.Read(api.Spec{Pattern: "GET /api/v1/people/{name}", Summary: "Show a person", Access: api.Owner}, show),
		api.Write("person.change", api.Spec{Pattern: "PATCH /api/v1/people/{name}", Summary: "Change a person's role or grants", Access: api.Owner, Sensitive: true}, s.change),
		api.Write("person.remove", api.Spec{Pattern: "DELETE /api/v1/people/{name}", Summary: "Remove a person, and end all that is theirs", Access: api.Owner, Sensitive: true}, s.remove),
		api.Write("person.recover", api.Spec{Pattern: "POST /api/v1/people/{name}/link", Summary: "Make a link by which a person gets back in", Access: api.Owner, Sensitive: true, Status: created}, s.relink),
		api.Read(api.Spec{Pattern: "GET /api/v1/me", Summary: "Show the caller", Access: api.Viewer}, me),

		api.Write("token.create", api.Spec{Pattern: "POST /api/v1/tokens", Summary: "Make an API token", Access: api.Viewer, Sensitive: true, Status: created}, s.createToken),
		api.Read(api.Spec{Pattern: "GET /api/v1/tokens", Summary: "List API tokens", Access: api.Viewer}, KindToken.list),
		api.Write("token.revoke", api.Spec{Pattern: "DELETE /api/v1/tokens/{id}", Summary: "Revoke an API token", Access: api.Viewer}, KindToken.revoke),
		api.Read(api.Spec{Pattern: "GET /api/v1/logins", Summary: "List logins", Access: api.Viewer}, KindLogin.list),
		api.Write("login.revoke", api.Spec{Pattern: "DELETE /api/v1/logins/{id}", Summary: "Revoke a login", Access: api.Viewer}, KindLogin.revoke),
		api.Write("person.sign_out", api.Spec{Pattern: "POST /api/v1/sign-out", Summary: "Revoke a login or token by showing it", Access: api.Public}, s.signOut),

		api.Write("token.reset", api.Spec{Pattern: "POST /api/v1/host/token", Summary: "Replace a person's host token, from a main's host", Access: api.Host, Status: created}, s.hostToken),
		api.Write("person.recover", api.Spec{Pattern: "POST /api/v1/host/link", Summary: "Make a link by which a person gets back in, from a main's host", Access: api.Host, Status: created}, s.hostLink),
	}
}

type ref struct {
	Name api.Name `param:"name" json:"-"`
}

const selectPeople = `SELECT id, name, role, joined_at IS NULL AS invited, password IS NOT NULL AS signs_in, created_at,
	ARRAY(SELECT project FROM project_grants WHERE person_id = p.id ORDER BY 1) AS projects,
	ARRAY(SELECT m.name FROM machine_grants JOIN machines m ON m.id = machine_id WHERE person_id = p.id ORDER BY 1) AS machines
	FROM people p WHERE removed_at IS NULL`

func find(ctx context.Context, q authority.Querier, name api.Name) (Person, error) {
	person, err := authority.One[Person](ctx, q, selectPeople+` AND name = $1`, name)
	return person, api.IfMissing(err, api.NotFound("nobody is named %.64q; `regent person list` shows who is here", name))
}

func list(ctx context.Context, c *api.Call, in api.Search) (api.List[Person], error) {
	rows, err := authority.All[Person](ctx, c.DB, selectPeople+` AND name > $1 AND strpos(name, $3) > 0 ORDER BY name LIMIT $2`, in.Cursor, in.Fetch(), in.Contains)
	return api.NewList(rows, in.Page, func(p Person) string { return string(p.Name) }), err
}

func show(ctx context.Context, c *api.Call, in ref) (Person, error) { return find(ctx, c.DB, in.Name) }

// Me is the caller, and what their credential allows.
type Me struct {
	Person
	Scope api.Scope `json:"scope"`
	Fresh bool      `json:"fresh"` // may do what is sensitive
}

func me(ctx context.Context, c *api.Call, _ api.None) (Me, error) {
	person, err := find(ctx, c.DB, api.Name(c.Caller.Name))
	return Me{person, c.Caller.Scope, c.Caller.Fresh}, err
}
