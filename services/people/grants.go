package people

import (
	"context"
	"fmt"
	"slices"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Grants says where an operator may run work. A list replaces the one before,
// and one that is left out stays.
type Grants struct {
	Projects *[]api.Name `json:"projects,omitempty" validate:"omitempty,max=10000,dive,name"`
	Machines *[]api.Name `json:"machines,omitempty" validate:"omitempty,max=10000,dive,name"`
}

// apply returns the person with their new grants, and audits each difference.
func (g Grants) apply(ctx context.Context, c *api.Change, before Person) (Person, error) {
	if err := g.store(ctx, c.Tx, before); err != nil {
		return Person{}, err
	}
	after, err := find(ctx, c.Tx, before.Name)
	audit := func(action, noun string, names, except []api.Name) {
		entry := c.Entry(action)
		for _, name := range names {
			if _, both := slices.BinarySearch(except, name); !both {
				entry.Subject = fmt.Sprintf("%s %s for %s", noun, name, before.Name)
				c.Tx.Audit(entry)
			}
		}
	}
	audit("person.grant", "project", after.Projects, before.Projects)
	audit("person.grant", "machine", after.Machines, before.Machines)
	audit("person.withdraw", "project", before.Projects, after.Projects)
	audit("person.withdraw", "machine", before.Machines, after.Machines)
	return after, err
}

func (g Grants) store(ctx context.Context, tx *authority.Tx, person Person) error {
	for _, kind := range []struct {
		noun, key string
		names     *[]api.Name
	}{{"project", "name", g.Projects}, {"machine", "id", g.Machines}} {
		if kind.names != nil || person.Role != api.Operator {
			tx.Queue(`DELETE FROM `+kind.noun+`_grants WHERE person_id = $1`, person.ID)
		}
		if kind.names == nil || len(*kind.names) == 0 {
			continue
		}
		if person.Role != api.Operator {
			return api.Invalid("only an operator takes grants: an owner runs work everywhere, and a viewer nowhere")
		}
		unknown, err := authority.Values[api.Name](ctx, tx, `WITH found AS (SELECT `+kind.key+` AS key, name FROM `+kind.noun+`s WHERE name = ANY($2)),
			granted AS (INSERT INTO `+kind.noun+`_grants SELECT $1, key FROM found)
			SELECT unnest($2::text[]) EXCEPT SELECT name FROM found`, person.ID, *kind.names)
		if err != nil {
			return err
		} else if len(unknown) > 0 {
			return api.Invalid("no %s is named %s; `regent %[1]s list` shows them", kind.noun, slices.Min(unknown))
		}
	}
	return nil
}

// RequireRun refuses a person who may not run work on a machine, in a project
// or in none. Their removal waits for tx, and so finds what tx has started.
//
// In SQL, may_run(person_id, project, machine_id) answers for many rows at once.
func RequireRun(ctx context.Context, tx *authority.Tx, personID string, project api.Name, machineID string) error {
	tx.Queue(`SELECT FROM people WHERE id = $1 FOR SHARE`, personID)
	may, err := authority.Value[bool](ctx, tx, `SELECT may_run($1, NULLIF($2, ''), $3)`, personID, project, machineID)
	if err == nil && !may {
		return api.Forbidden("this machine or project is not granted to you; `regent whoami` shows what is, and an owner can grant more")
	}
	return err
}
