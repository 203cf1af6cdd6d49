package people

import (
	"cmp"
	"context"
	"slices"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Invitee is a request to invite a person.
type Invitee struct {
	Name api.Name `json:"name" validate:"required,name"`
	Role api.Name `json:"role,omitempty" validate:"omitempty,oneof=owner operator viewer"` // viewer by default
	Grants
}

// Change is a request to change a person. What is left out stays.
type Change struct {
	Name api.Name `param:"name" json:"-"`
	Role api.Name `json:"role,omitempty" validate:"omitempty,oneof=owner operator viewer"`
	Grants
}

// lock makes changes to people take turns, so that each sees who is left. It
// also refuses a caller whom the change before has just removed or demoted.
func lock(ctx context.Context, c *api.Change) error {
	c.Tx.Queue(lockPeople)
	_, err := authority.Value[bool](ctx, c.Tx, `SELECT true FROM tokens c JOIN people p ON p.id = person_id WHERE c.id = $1 AND role = 'owner'`, c.Caller.Credential)
	return api.IfMissing(err, errRevoked)
}

// The key is 'people' read as a number.
const lockPeople = `SELECT pg_advisory_xact_lock(123580963646565)`

// RefuseTakenName makes tx fail clearly if it gives a person a name that is taken.
func RefuseTakenName(tx *authority.Tx, name api.Name) {
	tx.Refuse("people_name", api.Conflict("somebody is named %s already", name))
}

func (s *Service) invite(ctx context.Context, c *api.Change, in Invitee) (Link, error) {
	c.Subject = string(in.Name)
	if err := lock(ctx, c); err != nil {
		return Link{}, err
	}
	person := Person{ID: api.NewID(), Name: in.Name, Role: cmp.Or(api.Access(in.Role), api.Viewer), Invited: true}
	c.Subject += " as " + string(person.Role)
	RefuseTakenName(c.Tx, in.Name)
	c.Tx.Queue(`INSERT INTO people (id, name, role) VALUES ($1, $2, $3)`, person.ID, person.Name, person.Role)
	if _, err := in.apply(ctx, c, person); err != nil {
		return Link{}, err
	}
	return link(ctx, c.Tx, s.URL(&c.Call), c.Caller.ID, person)
}

func (s *Service) change(ctx context.Context, c *api.Change, in Change) (Person, error) {
	person, err := findLocked(ctx, c, in.Name)
	if err != nil {
		return Person{}, err
	}
	person.Role = cmp.Or(api.Access(in.Role), person.Role)
	c.Subject += " as " + string(person.Role)
	c.Tx.Queue(`UPDATE people SET role = $2 WHERE id = $1`, person.ID, person.Role)
	if person, err = in.apply(ctx, c, person); err != nil || person.Role == api.Owner {
		return person, err
	}
	return person, narrow(ctx, c.Tx, person, s.OnNarrow)
}

func (s *Service) remove(ctx context.Context, c *api.Change, in ref) (Person, error) {
	person, err := findLocked(ctx, c, in.Name)
	if err != nil {
		return Person{}, err
	}
	Strip(c.Tx, person.ID)
	return person, narrow(ctx, c.Tx, person, slices.Concat(s.OnRemove, s.OnNarrow))
}

// Strip marks a person as removed, and ends their credentials and grants.
func Strip(tx *authority.Tx, personID string) {
	tx.Queue(`UPDATE people SET removed_at = coalesce(removed_at, now()), password = NULL, totp_seed = NULL WHERE id = $1`, personID)
	for _, table := range []string{"tokens", "links", "recovery_codes", "passkeys", "project_grants", "machine_grants"} {
		tx.Queue(`DELETE FROM `+table+` WHERE person_id = $1`, personID)
	}
}

// narrow finishes a change after which the person is not an owner.
func narrow(ctx context.Context, tx *authority.Tx, person Person, hooks []Hook) error {
	if err := keepAnOwner(ctx, tx, person); err != nil {
		return err
	}
	tx.Queue(`DELETE FROM links WHERE made_by = $1`, person.ID) // or they could come back by one
	for _, hook := range hooks {
		if err := hook(ctx, tx, person.ID); err != nil {
			return err
		}
	}
	return nil
}

func findLocked(ctx context.Context, c *api.Change, name api.Name) (Person, error) {
	if err := lock(ctx, c); err != nil {
		return Person{}, err
	}
	person, err := find(ctx, c.Tx, name)
	c.Subject = string(person.Name) // not the path's, which may hold anything
	return person, err
}

func keepAnOwner(ctx context.Context, tx *authority.Tx, changed Person) error {
	_, err := authority.Value[bool](ctx, tx, `SELECT true FROM people WHERE role = 'owner' AND joined_at IS NOT NULL AND removed_at IS NULL LIMIT 1`)
	return api.IfMissing(err, api.Conflict("%s is the last owner; first make another, who has accepted their invitation", changed.Name))
}
