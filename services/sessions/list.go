package sessions

import (
	"context"
	"slices"
	"strconv"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
)

type filter struct {
	api.Page
	Machine    api.Name `param:"machine" json:"-"`
	Project    api.Name `param:"project" json:"-"`
	State      api.Name `param:"state" json:"-" validate:"omitempty,oneof=pending running unknown exited failed cancelled lost"`
	AgentState api.Name `param:"agent_state" json:"-" validate:"omitempty,oneof=any working needs_you idle unknown recovering recovery_needed"`
	Archived   bool     `param:"archived" json:"-"` // those instead of the others
}

func (s *Service) list(ctx context.Context, c *api.Call, in filter) (api.List[Session], error) {
	before, err := in.Before()
	if err != nil {
		return api.List[Session]{}, err
	}
	unreachable := []string{}
	if in.State != "" && !link.State(in.State).Final() || in.AgentState != "" {
		if unreachable, err = authority.Values[string](ctx, c.DB, `SELECT id FROM machines`); err != nil {
			return api.List[Session]{}, err
		}
		unreachable = slices.DeleteFunc(unreachable, func(id string) bool { return !s.unreachable(id) })
	}
	rows, err := authority.All[Session](ctx, c.DB, `SELECT `+columns+` FROM sessions s
		WHERE serial < $2 AND `+visible+` AND (archived_at IS NOT NULL) = $3
			AND ($4 = '' OR machine_id = (SELECT id FROM machines WHERE name = $4))
			AND ($5 = '' OR project = $5)
			AND ($6 IN ('', 'unknown') OR state = $6)
			AND ($6 = '' OR ($6 = 'unknown') = (`+away+` AND machine_id = ANY($7)))
			AND ($9 = '' OR agent <> '' AND (ended_at IS NULL OR agent_state = 'recovery_needed')
				AND $9 IN ('any', CASE WHEN `+away+` AND machine_id = ANY($7) THEN 'unknown' ELSE agent_state END))
		ORDER BY serial DESC LIMIT $8`, c.Caller.SeesOnly(), before, in.Archived, in.Machine, in.Project, in.State, unreachable, in.Fetch(), in.AgentState)
	for i, row := range rows {
		rows[i] = s.shown(row)
	}
	return api.NewList(rows, in.Page, func(s Session) string { return strconv.FormatInt(s.Serial, 10) }), err
}
