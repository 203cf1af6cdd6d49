// Package projects keeps the named groups that sessions belong to, and says where
// each has its git repository.
package projects

import (
	"context"
	"embed"
	"net/http"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Migrations holds the tables of projects and their repositories.
//
//go:embed *.sql
var Migrations embed.FS

// Project is a named group of sessions.
type Project struct {
	Name         api.Name     `json:"name"`
	CreatedAt    time.Time    `json:"created_at"`
	Repositories []Repository `json:"repositories,omitempty"`
}

// columns reads a Project from a row named p.
const columns = `name, created_at, (SELECT json_agg(json_build_object('machine', m.name, 'path', r.path, 'base', r.base) ORDER BY m.name)
	FROM repositories r JOIN machines m ON m.id = r.machine_id WHERE r.project = p.name AND m.revoked_at IS NULL) AS repositories`

// New is a request for a project.
type New struct {
	Name api.Name `json:"name" validate:"required,name"`
}

type ref struct {
	Name api.Name `param:"name" json:"-"`
}

// Routes returns the package's rows of the route table.
func Routes() []api.Route {
	return []api.Route{
		api.Write("project.create", api.Spec{Pattern: "POST /api/v1/projects", Summary: "Create a project", Access: api.Owner, Status: http.StatusCreated}, create),
		api.Read(api.Spec{Pattern: "GET /api/v1/projects", Summary: "List projects by name", Access: api.Viewer}, list),
		api.Read(api.Spec{Pattern: "GET /api/v1/projects/{name}", Summary: "Show a project", Access: api.Viewer}, show),
		api.Write("project.repository.set", api.Spec{Pattern: "PUT /api/v1/projects/{name}/repositories/{machine}", Summary: "Name a project's repository on a machine", Access: api.Owner}, setRepository),
		api.Write("project.repository.unset", api.Spec{Pattern: "DELETE /api/v1/projects/{name}/repositories/{machine}", Summary: "Forget a project's repository on a machine", Access: api.Owner}, unsetRepository),
	}
}

func create(_ context.Context, c *api.Change, in New) (Project, error) {
	project := Project{Name: in.Name, CreatedAt: time.Now().UTC().Truncate(time.Microsecond)}
	c.Subject = string(in.Name)
	c.Tx.Refuse("projects_pkey", api.Conflict("a project named %s exists", in.Name))
	c.Tx.Queue(`INSERT INTO projects (name, created_at) VALUES ($1, $2)`, project.Name, project.CreatedAt)
	return project, nil
}

func list(ctx context.Context, c *api.Call, in api.Search) (api.List[Project], error) {
	rows, err := authority.All[Project](ctx, c.DB, `SELECT `+columns+` FROM projects p WHERE name > $1 AND strpos(name, $3) > 0 ORDER BY name LIMIT $2`, in.Cursor, in.Fetch(), in.Contains)
	return api.NewList(rows, in.Page, func(p Project) string { return string(p.Name) }), err
}

func show(ctx context.Context, c *api.Call, in ref) (Project, error) {
	return read(ctx, c.DB, in.Name)
}

func read(ctx context.Context, q authority.Querier, name api.Name) (Project, error) {
	project, err := authority.One[Project](ctx, q, `SELECT `+columns+` FROM projects p WHERE name = $1`, name)
	return project, api.IfMissing(err, api.NotFound("no project is named %.64q; `regent project list` shows them", name))
}
