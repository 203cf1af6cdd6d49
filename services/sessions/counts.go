package sessions

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
)

// Counts is how many of the sessions that a caller sees have yet to end.
type Counts struct {
	Pending int `json:"pending"`
	Running int `json:"running"`
	Unknown int `json:"unknown"`
}

func (s *Service) counts(ctx context.Context, c *api.Call, _ api.None) (counts Counts, err error) {
	groups, err := authority.All[struct {
		Session
		Count int
	}](ctx, c.DB, `WITH alike AS MATERIALIZED ( -- so that grants are checked once for each group
			SELECT person_id, project, machine_id, state, `+away+` AS away, count(*) FROM sessions s WHERE ended_at IS NULL GROUP BY 1, 2, 3, 4, 5)
		SELECT machine_id, state, away, count FROM alike s WHERE `+visible, c.Caller.SeesOnly())
	for _, group := range groups {
		switch s.shown(group.Session).State {
		case Unknown:
			counts.Unknown += group.Count
		case link.Running:
			counts.Running += group.Count
		default:
			counts.Pending += group.Count
		}
	}
	return counts, err
}
