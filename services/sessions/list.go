package sessions

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

type filter struct {
	api.Page
	Machine api.Name `param:"machine" json:"-"`
	Project api.Name `param:"project" json:"-"`
	State   api.Name `param:"state" json:"-" validate:"omitempty,oneof=pending running exited failed cancelled lost"`
}

func list(ctx context.Context, c *api.Call, in filter) (api.List[Session], error) {
	before, err := strconv.ParseInt(cmp.Or(in.Cursor, strconv.Itoa(math.MaxInt64)), 10, 64)
	if err != nil {
		return api.List[Session]{}, api.Invalid("cursor must be the next_cursor of an earlier page")
	}
	rows, err := authority.All[Session](ctx, c.DB, `SELECT `+columns+` FROM sessions s
		WHERE serial < $1
			AND ($2 = '' OR machine_id = (SELECT id FROM machines WHERE name = $2))
			AND ($3 = '' OR project = $3)
			AND ($4 = '' OR state = $4)
		ORDER BY serial DESC LIMIT $5`, before, in.Machine, in.Project, in.State, in.Fetch())
	return api.NewList(rows, in.Page, func(s Session) string { return strconv.FormatInt(s.Serial, 10) }), err
}
