package vault

import (
	"context"
	"errors"
	"fmt"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// A project's secrets must fit one launch, and a process's environment.
const (
	maxProjectSecrets = 1000
	maxProjectBytes   = 256 << 10
)

// ErrDamaged is a stored secret that does not open, however often it is tried.
var ErrDamaged = errors.New("it was altered in the database; set it again")

type grantRef struct {
	Secret  api.Name `param:"name" json:"-"`
	Project api.Name `param:"project" json:"-"`
}

func (g grantRef) subject() string { return fmt.Sprintf("%s for %s", g.Secret, g.Project) }

// lock takes turns among changes, so that two cannot pass a limit together.
func lock(tx *authority.Tx) {
	tx.Queue(`SELECT pg_advisory_xact_lock(hashtext('regent secrets'))`)
	tx.Refuse("one_value_per_variable", api.Conflict("a project that has this secret has another under the same variable; revoke one of them"))
}

func grant(ctx context.Context, c *api.Change, in grantRef) (Secret, error) {
	lock(c.Tx)
	if _, err := addGrants(ctx, c.Tx, []grantRef{in}, []string{string(in.Secret)}); err != nil {
		return Secret{}, err
	}
	secret, err := find(ctx, c.Tx, in.Secret)
	if err == nil {
		c.Subject = in.subject()
	}
	return secret, err
}

func revoke(ctx context.Context, c *api.Change, in grantRef) (Secret, error) {
	lock(c.Tx)
	_, err := authority.Value[bool](ctx, c.Tx, `DELETE FROM secret_grants WHERE secret = $1 AND project = $2 RETURNING true`, in.Secret, in.Project)
	if err != nil { // a misspelt revocation must not look like one that worked
		return Secret{}, api.IfMissing(err, api.NotFound("project %.64q is not granted that secret; `regent secret list` shows the grants", in.Project))
	}
	c.Subject = in.subject()
	return find(ctx, c.Tx, in.Secret)
}

// addGrants returns those that are new. It also checks the limits of every
// project that holds one of the changed secrets.
func addGrants(ctx context.Context, tx *authority.Tx, grants []grantRef, changed []string) ([]grantRef, error) {
	var secrets, projects []string
	for _, g := range grants {
		secrets, projects = append(secrets, string(g.Secret)), append(projects, string(g.Project))
	}
	obstacle, err := authority.One[struct{ Project, Variable, Holder string }](ctx, tx, `SELECT g.project, s.variable, coalesce(h.secret, '') AS holder
		FROM unnest($1::text[], $2::text[]) g (secret, project) JOIN secrets s ON s.id = g.secret
		LEFT JOIN secret_grants h ON h.project = g.project AND h.variable = s.variable
		WHERE h.secret <> s.id OR NOT EXISTS (SELECT FROM projects WHERE name = g.project) LIMIT 1`, secrets, projects)
	switch {
	case errors.Is(err, authority.ErrNoRows):
	case err != nil:
		return nil, err
	case obstacle.Holder == "":
		return nil, api.Invalid("no project is named %.64q; make it with `regent project create`", obstacle.Project)
	default:
		return nil, api.Conflict("project %[1]s gets %[2]s from secret %[3]s; run `regent secret revoke %[3]s %[1]s` first", obstacle.Project, obstacle.Variable, obstacle.Holder)
	}
	added, err := authority.All[grantRef](ctx, tx, `INSERT INTO secret_grants (secret, variable, project)
		SELECT s.id, s.variable, g.project FROM unnest($1::text[], $2::text[]) g (secret, project) JOIN secrets s ON s.id = g.secret
		ON CONFLICT (secret, project) DO NOTHING RETURNING secret, project`, secrets, projects)
	if err != nil {
		return nil, err
	}
	full, err := authority.Values[string](ctx, tx, `SELECT project FROM secret_grants g
		WHERE project = ANY(ARRAY(SELECT DISTINCT project FROM secret_grants WHERE secret = ANY($1)))
		GROUP BY project HAVING count(*) > $2 OR sum((SELECT length(value) - $4 FROM secrets WHERE id = g.secret)) > $3`,
		changed, maxProjectSecrets, maxProjectBytes, cluster.SealOverhead)
	if len(full) > 0 {
		return nil, api.Invalid("project %s may have at most 1,000 secrets, of 256 KiB in all", full[0])
	}
	return added, err
}

// Environment returns a project's secrets by variable, for a launch.
func Environment(ctx context.Context, q authority.Querier, keys *cluster.Keyring, project api.Name) (map[string]string, error) {
	if project == "" {
		return nil, nil
	}
	rows, err := authority.All[struct {
		ID, Variable string
		Value        []byte
	}](ctx, q, `SELECT s.id, s.variable, s.value FROM secret_grants g JOIN secrets s ON s.id = g.secret WHERE g.project = $1`, project)
	if err != nil {
		return nil, err
	}
	env := make(map[string]string, len(rows))
	for _, row := range rows {
		value, err := keys.Open(row.Value, secretBinding(row.ID))
		if err != nil {
			return nil, fmt.Errorf("secret %s does not open: %w", row.ID, ErrDamaged)
		}
		env[row.Variable] = string(value)
	}
	return env, nil
}
