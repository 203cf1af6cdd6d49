package vault

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// MaxValue is in bytes, and half of what Linux allows one variable.
const MaxValue = 64 << 10

// Secret is all that can be read of one.
type Secret struct {
	Name      string     `json:"name"`
	Variable  string     `json:"variable"` // under which sessions see it
	Projects  []api.Name `json:"projects"`
	Version   int        `json:"version"`
	CreatedAt time.Time  `json:"created_at"`
	UpdatedAt time.Time  `json:"updated_at"`
}

// columns reads a Secret from a row named s.
const columns = `s.name, s.variable, s.version, s.created_at, s.updated_at,
	ARRAY(SELECT project FROM secret_grants WHERE secret = s.id ORDER BY project) AS projects`

// Setting is what a secret is set to.
type Setting struct {
	Value string `json:"value"`
	// Variable stays as it was if it is left out. For a new secret it is then the
	// name after its last dot, in capitals, with underscores for dashes.
	Variable string `json:"variable,omitempty" validate:"omitempty,variable,max=128"`
	// Projects are granted the secret, beside those that have it already.
	Projects []api.Name `json:"projects,omitempty" validate:"max=100,dive,name"`
}

// New is a request for a secret. Its name is shown as typed, and found in any case.
type New struct {
	Name string `json:"name" validate:"required,max=200"`
	Setting
}

// Import is a request for several secrets.
type Import struct {
	Secrets []New `json:"secrets" validate:"required,min=1,max=1000,dive"`
}

type ref struct {
	Name api.Name `param:"name" json:"-"`
}

type namedSetting struct {
	Name string `param:"name" json:"-" validate:"max=200"`
	Setting
}

type filter struct {
	api.Search
	Project api.Name `param:"project" json:"-"`
}

func (s *Service) create(ctx context.Context, c *api.Change, in New) (Secret, error) {
	c.Tx.Refuse("secrets_pkey", api.Conflict("a secret named %[1]s exists; replace it with `regent secret set %[1]s`", in.Name))
	return s.storeOne(ctx, c, in, "")
}

func (s *Service) put(ctx context.Context, c *api.Change, in namedSetting) (Secret, error) {
	return s.storeOne(ctx, c, New(in), orReplace)
}

func (s *Service) storeOne(ctx context.Context, c *api.Change, in New, onConflict string) (Secret, error) {
	stored, err := s.store(ctx, c, []New{in}, onConflict)
	if err != nil {
		return Secret{}, err
	}
	c.Subject = stored[0].Name
	return stored[0], nil
}

func (s *Service) putAll(ctx context.Context, c *api.Change, in Import) (api.List[Secret], error) {
	stored, err := s.store(ctx, c, in.Secrets, orReplace)
	for _, secret := range stored {
		c.Subject = secret.Name
		c.Tx.Audit(c.Entry("secret.set"))
	}
	c.Subject = ""
	return api.List[Secret]{Items: stored}, err
}

// orReplace keeps the variable of a secret that was given none.
const orReplace = `ON CONFLICT (id) DO UPDATE SET value = excluded.value, version = s.version + 1, updated_at = now(),
	variable = CASE WHEN s.id IN (SELECT id FROM given WHERE variable <> '') THEN excluded.variable ELSE s.variable END`

func (s *Service) store(ctx context.Context, c *api.Change, secrets []New, onConflict string) ([]Secret, error) {
	var ids, names, variables, defaults []string
	var values [][]byte
	var grants []grantRef
	seen := map[api.Name]bool{}
	for _, in := range secrets {
		in.Name = strings.TrimSpace(in.Name)
		id := api.NewName(in.Name)
		if err := in.check(); err != nil {
			return nil, err
		} else if seen[id] {
			return nil, api.Invalid("secret %s is given twice; letter case does not tell names apart", in.Name)
		}
		seen[id] = true
		sealed, err := s.keys.Seal([]byte(in.Value), secretBinding(string(id)))
		if err != nil {
			return nil, err
		}
		ids, names, values = append(ids, string(id)), append(names, in.Name), append(values, sealed)
		variables, defaults = append(variables, in.Variable), append(defaults, cmp.Or(in.Variable, defaultVariable(in.Name)))
		for _, project := range in.Projects {
			grants = append(grants, grantRef{id, project})
		}
	}
	lock(c.Tx)
	c.Tx.Queue(`WITH given AS (SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[], $4::text[], $5::text[]) g (id, name, value, variable, fallback))
		INSERT INTO secrets AS s (id, name, value, variable) SELECT id, name, value, fallback FROM given `+onConflict, ids, names, values, variables, defaults)
	added, err := addGrants(ctx, c.Tx, grants, ids)
	if err != nil {
		return nil, err
	}
	for _, g := range added {
		entry := c.Entry("secret.grant")
		entry.Subject = g.subject()
		c.Tx.Audit(entry)
	}
	return authority.All[Secret](ctx, c.Tx, `SELECT `+columns+` FROM secrets s WHERE id = ANY($1) ORDER BY id`, ids)
}

func list(ctx context.Context, c *api.Call, in filter) (api.List[Secret], error) {
	rows, err := authority.All[Secret](ctx, c.DB, `SELECT `+columns+` FROM secrets s
		WHERE id > $1 AND strpos(id, $4) > 0 AND ($2 = '' OR id = ANY(ARRAY(SELECT secret FROM secret_grants WHERE project = $2)))
		ORDER BY id LIMIT $3`, in.Cursor, in.Project, in.Fetch(), in.Contains)
	return api.NewList(rows, in.Page, func(s Secret) string { return string(api.NewName(s.Name)) }), err
}

func show(ctx context.Context, c *api.Call, in ref) (Secret, error) { return find(ctx, c.DB, in.Name) }

func find(ctx context.Context, q authority.Querier, name api.Name) (Secret, error) {
	secret, err := authority.One[Secret](ctx, q, `SELECT `+columns+` FROM secrets s WHERE id = $1`, name)
	// Not quoted, in case a value was typed where its name belongs.
	return secret, api.IfMissing(err, api.NotFound("no secret has that name; `regent secret list` shows them"))
}

func remove(ctx context.Context, c *api.Change, in ref) (Secret, error) {
	lock(c.Tx)
	secret, err := find(ctx, c.Tx, in.Name)
	c.Subject = secret.Name
	c.Tx.Queue(`DELETE FROM secrets WHERE id = $1`, in.Name)
	return secret, err
}

func secretBinding(id string) string { return "secrets.value " + id }
