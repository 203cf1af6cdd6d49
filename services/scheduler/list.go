package scheduler

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

type listRequest struct {
	api.Search
	// Order "next" gives one page: the active schedules whose slots come soonest.
	Order api.Name `param:"order" json:"-" validate:"omitempty,oneof=name next"`
	// Recent is how many of each one's newest runs to add.
	Recent int `param:"recent" json:"-" validate:"min=0,max=50"`
}

func list(ctx context.Context, c *api.Call, in listRequest) (api.List[Schedule], error) {
	order := `ORDER BY name`
	if in.Order == "next" {
		order = `AND state = 'active' AND cursor IS NOT NULL ORDER BY cursor, name`
	}
	found, err := read(ctx, c.DB, `name > $1 AND ($2 = '' OR person_id = $2) AND strpos(name, $4) > 0 `+order+` LIMIT $3`, in.Cursor, c.Caller.SeesOnly(), in.Fetch(), in.Contains)
	page := api.NewList(found, in.Page, func(s Schedule) string { return string(s.Name) })
	if in.Order == "next" {
		page.Next = ""
	}
	if err == nil && in.Recent > 0 {
		err = addRecent(ctx, c.DB, page.Items, in.Recent)
	}
	return page, err
}

func addRecent(ctx context.Context, db *authority.DB, schedules []Schedule, count int) error {
	names, byName := make([]api.Name, len(schedules)), map[api.Name]*Schedule{}
	for i, s := range schedules {
		names[i], byName[s.Name] = s.Name, &schedules[i]
	}
	runs, err := authority.All[struct {
		Run
		Name api.Name
	}](ctx, db, `SELECT s.name, r.* FROM schedules s, LATERAL (SELECT `+runColumns+` FROM schedule_runs WHERE schedule_id = s.id ORDER BY number DESC LIMIT $2) r
		WHERE s.name = ANY($1) ORDER BY r.number DESC`, names, count)
	for _, r := range runs {
		byName[r.Name].RecentRuns = append(byName[r.Name].RecentRuns, r.Run)
	}
	return err
}
