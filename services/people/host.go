package people

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// HostRequest names whom a main's host acts for: by default the first owner.
type HostRequest struct {
	Person api.Name `json:"person,omitempty" validate:"omitempty,name"`
}

// firstOwner returns the owner of longest standing. A new cluster gets one
// here, who can do nothing until a link or a token is made for them.
func firstOwner(ctx context.Context, tx *authority.Tx) (Person, error) {
	tx.Queue(lockPeople)
	tx.Queue(`INSERT INTO people (id, name, role, joined_at) SELECT $1, 'owner', 'owner', now() WHERE NOT EXISTS (SELECT FROM people)`, api.NewID())
	return authority.One[Person](ctx, tx, selectPeople+` AND role = 'owner' ORDER BY joined_at LIMIT 1`)
}

func (in HostRequest) find(ctx context.Context, c *api.Change) (Person, error) {
	person, err := firstOwner(ctx, c.Tx)
	if err == nil && in.Person != "" {
		person, err = find(ctx, c.Tx, in.Person)
	}
	c.Subject = string(person.Name)
	return person, err
}

func (s *Service) hostLink(ctx context.Context, c *api.Change, in HostRequest) (Link, error) {
	person, err := in.find(ctx, c)
	if err != nil {
		return Link{}, err
	}
	return link(ctx, c.Tx, s.URL(&c.Call), c.Caller.ID, person)
}

func (s *Service) hostToken(ctx context.Context, c *api.Change, in HostRequest) (Issued, error) {
	person, err := in.find(ctx, c)
	if err != nil {
		return Issued{}, err
	}
	const name = "host"
	c.Tx.Queue(`UPDATE people SET joined_at = now() WHERE id = $1 AND joined_at IS NULL`, person.ID)
	c.Tx.Queue(`DELETE FROM tokens WHERE person_id = $1 AND kind = 'token' AND name = $2`, person.ID, name)
	return s.Issue(ctx, c, Terms{PersonID: person.ID, Kind: KindToken, Name: name, Scope: api.ScopeFull, Life: maxTokenDays * day})
}

// Welcomer makes a new cluster's setup link, and hands it to show. A restart
// before anybody has got in shows another. The link leads to self unless the
// service has a Dashboard.
func (s *Service) Welcomer(self string, show func(Link)) authority.Worker {
	return authority.Worker{Name: "setup link", Every: 366 * day, Pass: func(ctx context.Context, term *authority.Term) error {
		var made Link
		err := term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
			tx.Queue(lockPeople)
			waiting, err := authority.Value[bool](ctx, tx, `SELECT NOT EXISTS (SELECT FROM people)
				OR EXISTS (SELECT FROM links WHERE made_by = '') AND NOT EXISTS (SELECT FROM tokens)`)
			if err != nil || !waiting {
				return err
			}
			owner, err := firstOwner(ctx, tx)
			if err != nil {
				return err
			}
			tx.Audit(authority.Entry{Actor: "regent", Action: "person.invite", Subject: string(owner.Name)})
			made, err = link(ctx, tx, s.URL(&api.Call{Origin: self}), "", owner)
			return err
		})
		if err == nil && made.URL != "" {
			show(made)
		}
		return err
	}}
}
