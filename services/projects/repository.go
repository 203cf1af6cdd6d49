package projects

import (
	"context"
	"errors"
	"strings"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Repository is where a project is checked out on one machine.
type Repository struct {
	Machine api.Name `json:"machine"`
	Location
}

// Location is a request for a Repository.
type Location struct {
	Path string `json:"path" validate:"required,max=4096"` // absolute, or from the home folder
	// Base is what worktrees start from. The default is whatever is checked out there.
	Base string `json:"base,omitempty" validate:"max=255"`
}

type repositoryRef struct {
	Name    api.Name `param:"name" json:"-"`
	Machine api.Name `param:"machine" json:"-"`
}

type repositoryChange struct {
	Name    api.Name `param:"name" json:"-"`
	Machine api.Name `param:"machine" json:"-"`
	Location
}

// RepositoryOn returns a project's repository on a machine, or one with no Path.
func RepositoryOn(ctx context.Context, q authority.Querier, project api.Name, machineID string) (Repository, error) {
	found, err := authority.One[Repository](ctx, q, `SELECT path, base FROM repositories WHERE project = $1 AND machine_id = $2`, project, machineID)
	if errors.Is(err, authority.ErrNoRows) {
		err = nil
	}
	return found, err
}

// setRepository leaves it to each launch to look at the path, since the machine may be off.
func setRepository(ctx context.Context, c *api.Change, in repositoryChange) (Project, error) {
	path, base := strings.TrimSpace(in.Path), strings.TrimSpace(in.Base)
	if path == "" || strings.Contains(path, "://") || strings.HasPrefix(path, "git@") {
		return Project{}, api.Invalid("path must be a folder on the machine; clone the repository there first")
	}
	machineID, err := find(ctx, c, repositoryRef{in.Name, in.Machine})
	if err != nil {
		return Project{}, err
	}
	c.Tx.Queue(`INSERT INTO repositories VALUES ($1, $2, $3, $4) ON CONFLICT (project, machine_id) DO UPDATE SET path = $3, base = $4`, in.Name, machineID, path, base)
	return read(ctx, c.Tx, in.Name)
}

// unsetRepository leaves alone the worktrees that sessions have.
func unsetRepository(ctx context.Context, c *api.Change, in repositoryRef) (Project, error) {
	machineID, err := find(ctx, c, in)
	if err != nil {
		return Project{}, err
	}
	c.Tx.Queue(`DELETE FROM repositories WHERE project = $1 AND machine_id = $2`, in.Name, machineID)
	return read(ctx, c.Tx, in.Name)
}

func find(ctx context.Context, c *api.Change, in repositoryRef) (machineID string, err error) {
	if _, err := read(ctx, c.Tx, in.Name); err != nil {
		return "", err
	}
	c.Subject = string(in.Name + " " + in.Machine)
	machineID, err = authority.Value[string](ctx, c.Tx, `SELECT id FROM machines WHERE name = $1 AND revoked_at IS NULL`, in.Machine)
	return machineID, api.IfMissing(err, api.NotFound("no machine is named %.64q; `regent machine list` shows them", in.Machine))
}
