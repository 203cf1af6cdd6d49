package people

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Purpose is why a link was made. It is also the path of the link's page.
type Purpose string

// The purposes.
const (
	Setup      Purpose = "setup"
	Invitation Purpose = "invitation"
	Recovery   Purpose = "recovery"
)

const linkLife = 72 * time.Hour

// Link lets one person choose how they sign in, once. It is shown only this
// time, and replaces any link that they had.
type Link struct {
	Person    api.Name  `json:"person"`
	Purpose   Purpose   `json:"purpose"`
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// URL returns where the caller's browser finds the dashboard.
func (s *Service) URL(c *api.Call) string { return cmp.Or(s.Dashboard, c.Origin) }

func link(ctx context.Context, tx *authority.Tx, dashboard, madeBy string, person Person) (Link, error) {
	purpose := Setup
	if person.Invited {
		purpose = Invitation
	} else if person.SignsIn {
		purpose = Recovery
	}
	secret := rand.Text()
	expires, err := authority.Value[time.Time](ctx, tx, `INSERT INTO links (person_id, hash, purpose, made_by, expires_at) VALUES ($1, $2, $3, $4, now() + $5::interval)
		ON CONFLICT (person_id) DO UPDATE SET hash = $2, purpose = $3, made_by = $4, expires_at = excluded.expires_at
		RETURNING expires_at`, person.ID, Hash(secret), purpose, madeBy, linkLife)
	return Link{person.Name, purpose, dashboard + "/" + string(purpose) + "?secret=" + secret, expires}, err
}

func (s *Service) relink(ctx context.Context, c *api.Change, in ref) (Link, error) {
	person, err := findLocked(ctx, c, in.Name)
	if err != nil {
		return Link{}, err
	}
	return link(ctx, c.Tx, s.URL(&c.Call), c.Caller.ID, person)
}
