// Package vault keeps values that can be written and never read back.
//
// A secret is granted to projects, and reaches their sessions as an environment
// value. A credential is for Regent's own use, and lives in a table that no
// grant can refer to. Each is sealed under the master key and bound to its row,
// so a value copied to another row does not open.
//
// A rotation is first a row. The leader then puts a new key in use, and re-seals
// what the older ones hold, in every table, a batch at a time:
//
//	requested -> resealing -> finished
//
// Each step finds its work in the database, so any leader can carry on.
package vault

import (
	"embed"
	"net/http"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// Migrations holds the tables of secrets, grants, credentials and rotations.
//
//go:embed *.sql
var Migrations embed.FS

// Service serves secrets and, on the leader, rotates the master key.
type Service struct {
	node      *cluster.Node
	keys      *cluster.Keyring
	db        *authority.DB
	requested authority.Bell // wakes the Rotator
}

// NewService returns a main's vault.
func NewService(node *cluster.Node, db *authority.DB) *Service {
	return &Service{node: node, keys: node.Keys(), db: db, requested: authority.NewBell()}
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Write("secret.create", api.Spec{Pattern: "POST /api/v1/secrets", Summary: "Create a secret", Access: api.Owner, Sensitive: true, Status: http.StatusCreated}, s.create),
		api.Write("secret.import", api.Spec{Pattern: "PUT /api/v1/secrets", Summary: "Create or replace secrets, all or none", Access: api.Owner, Sensitive: true}, s.putAll),
		api.Read(api.Spec{Pattern: "GET /api/v1/secrets", Summary: "List secrets by name, without values", Access: api.Owner}, list),
		api.Read(api.Spec{Pattern: "GET /api/v1/secrets/{name}", Summary: "Show a secret, without its value", Access: api.Owner}, show),
		api.Write("secret.set", api.Spec{Pattern: "PUT /api/v1/secrets/{name}", Summary: "Create or replace a secret", Access: api.Owner, Sensitive: true}, s.put),
		api.Write("secret.delete", api.Spec{Pattern: "DELETE /api/v1/secrets/{name}", Summary: "Delete a secret and its grants", Access: api.Owner, Sensitive: true}, remove),
		api.Write("secret.grant", api.Spec{Pattern: "PUT /api/v1/secrets/{name}/projects/{project}", Summary: "Give a secret to a project's sessions", Access: api.Owner, Sensitive: true}, grant),
		api.Write("secret.revoke", api.Spec{Pattern: "DELETE /api/v1/secrets/{name}/projects/{project}", Summary: "Keep a secret from a project's later sessions", Access: api.Owner}, revoke),
		api.Write("key.rotate", api.Spec{Pattern: "POST /api/v1/key-rotations", Summary: "Rotate the master key", Access: api.Owner, Sensitive: true, Status: http.StatusCreated}, s.requestRotation),
		api.Read(api.Spec{Pattern: "GET /api/v1/key-rotations", Summary: "List rotations, newest first", Access: api.Owner}, listRotations),
		api.Read(api.Spec{Pattern: "GET /api/v1/key-rotations/{id}", Summary: "Show a rotation", Access: api.Owner}, showRotation),
	}
}
