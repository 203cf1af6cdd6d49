package inbox

import (
	"cmp"
	"context"
	"strconv"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Effect carries out an answer, in the transaction that records it. An error,
// such as a refusal of the caller, leaves the item open.
type Effect func(ctx context.Context, c *api.Change, answered Item) error

// Effects says what answering does, for the kinds where it does something.
type Effects map[Kind]Effect

// Answer is a person's reply to an item.
type Answer struct {
	ID       api.Name `param:"id" json:"-"`
	Decision Decision `json:"decision" validate:"required,oneof=allow deny acknowledge"`
}

type ref struct {
	ID api.Name `param:"id" json:"-"`
}

type filter struct {
	api.Page
	State   api.Name `param:"state" json:"-" validate:"omitempty,oneof=open snoozed answered cleared all"`
	Kind    api.Name `param:"kind" json:"-"`
	Subject string   `param:"subject" json:"-"`
}

// Routes returns the package's rows of the route table.
func Routes(effects Effects) []api.Route {
	return []api.Route{
		api.Read(api.Spec{Pattern: "GET /api/v1/inbox", Summary: "List open alerts and approvals, newest first", Access: api.Viewer}, list),
		api.Read(api.Spec{Pattern: "GET /api/v1/inbox/{id}", Summary: "Show an alert or approval", Access: api.Viewer}, show),
		api.Write("inbox.answer", api.Spec{Pattern: "POST /api/v1/inbox/{id}/answer", Summary: "Answer an alert or approval", Access: api.Operator}, effects.answer),
		api.Write("inbox.snooze", api.Spec{Pattern: "POST /api/v1/inbox/{id}/snooze", Summary: "Hide an alert for a time", Access: api.Operator}, snooze),
	}
}

// visible takes the caller's role as $1 and their ID as $2.
const visible = `CASE $1 WHEN 'owner' THEN true WHEN 'viewer' THEN NOT private
	ELSE $2 IN (person_id, requester) OR machine_id IN (SELECT machine_id FROM machine_grants WHERE person_id = $2) END`

func (item Item) shownTo(c api.Caller) Item {
	item.MayAnswer = item.Decision == "" && item.ClearedAt == nil && c.Controls(item.PersonID)
	return item
}

func list(ctx context.Context, c *api.Call, in filter) (api.List[Item], error) {
	before, err := in.Before()
	if err != nil {
		return api.List[Item]{}, err
	}
	rows, err := authority.All[Item](ctx, c.DB, `SELECT * FROM inbox WHERE `+visible+` AND serial < $3 AND ($4 = 'all' OR state = $4) AND ($5 = '' OR kind = $5)
			AND ($7 = '' OR subject = $7)
		ORDER BY serial DESC LIMIT $6`, c.Caller.Role, c.Caller.ID, before, cmp.Or(in.State, "open"), in.Kind, in.Fetch(), in.Subject)
	for i, item := range rows {
		rows[i] = item.shownTo(c.Caller)
	}
	return api.NewList(rows, in.Page, func(item Item) string { return strconv.FormatInt(item.Serial, 10) }), err
}

func show(ctx context.Context, c *api.Call, in ref) (Item, error) {
	item, err := authority.One[Item](ctx, c.DB, `SELECT * FROM inbox WHERE `+visible+` AND id = $3`, c.Caller.Role, c.Caller.ID, in.ID)
	return item.shownTo(c.Caller), api.IfMissing(err, noSuchItem(in.ID))
}

// take locks an item that awaits this caller's answer.
func take(ctx context.Context, c *api.Change, id api.Name) (Item, error) {
	item, err := authority.One[Item](ctx, c.Tx, `SELECT * FROM inbox WHERE `+visible+` AND id = $3 FOR UPDATE`, c.Caller.Role, c.Caller.ID, id)
	switch {
	case err != nil:
		return Item{}, api.IfMissing(err, noSuchItem(id))
	case !c.Caller.Controls(item.PersonID):
		return Item{}, api.Forbidden("only an owner may answer this")
	case item.Decision != "":
		return Item{}, api.Conflict("%s has answered this already, with %s", item.AnsweredBy, item.Decision)
	case item.ClearedAt != nil:
		return Item{}, api.Conflict("this needs no answer any more: its cause is over")
	}
	return item, nil
}

func (effects Effects) answer(ctx context.Context, c *api.Change, in Answer) (Item, error) {
	item, err := take(ctx, c, in.ID)
	switch {
	case err != nil:
		return Item{}, err
	case item.Approval && in.Decision == Acknowledge:
		return Item{}, api.Invalid("this is an approval, so the decision must be allow or deny")
	case !item.Approval && in.Decision != Acknowledge:
		return Item{}, api.Invalid("this is an alert, so the decision must be acknowledge")
	}
	c.Subject = string(in.Decision) + " " + string(item.Kind) + " " + item.Subject
	item, err = authority.One[Item](ctx, c.Tx, `UPDATE inbox SET decision = $2, answered_by = $3, answered_at = now(), snoozed_until = NULL WHERE id = $1 RETURNING *`,
		in.ID, in.Decision, c.Caller.Name)
	if effect := effects[item.Kind]; err == nil && effect != nil {
		err = effect(ctx, c, item)
	}
	return item, err
}

func noSuchItem(id api.Name) *api.Problem {
	return api.Hidden("no item has the ID %.64q; `regent inbox` shows them", id)
}
