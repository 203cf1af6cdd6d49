package machines

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Counts is how many machines are not revoked, and how many of those are linked
// to the main that answered.
type Counts struct {
	Enrolled int `json:"enrolled"`
	Online   int `json:"online"`
}

func (s *Service) counts(ctx context.Context, c *api.Call, _ api.None) (Counts, error) {
	ids, err := authority.Values[string](ctx, c.DB, `SELECT id FROM machines WHERE revoked_at IS NULL`)
	counts := Counts{Enrolled: len(ids)}
	for _, id := range ids {
		if s.links.Get(id) != nil {
			counts.Online++
		}
	}
	return counts, err
}
