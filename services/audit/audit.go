// Package audit reads the audit log, and adds to it what was refused.
//
// A change writes its own row, in its own transaction, so the two are committed
// together or not at all. A refusal has no transaction, and may happen on a
// member or come in a flood. So each main only counts its refusals in bounded
// memory, and the leader gathers and writes them at a bounded rate.
package audit

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// exportBatch bounds an export's memory, and how long it holds a connection.
const exportBatch = 1000

// Record is one row of the log.
type Record struct {
	ID         int64     `json:"id"`
	At         time.Time `json:"at"`
	Generation uint64    `json:"generation"`
	Epoch      uint64    `json:"epoch"`
	Actor      string    `json:"actor"`
	Address    string    `json:"address"`
	Action     string    `json:"action"`
	Subject    string    `json:"subject"`
	Outcome    string    `json:"outcome" jsonschema:"enum=ok,enum=refused"`
	Refusal    string    `json:"refusal,omitempty"`
	Count      int64     `json:"count"`
}

// Filter chooses records. What is left empty matches all.
type Filter struct {
	Actor   api.Name  `param:"actor" json:"-"`
	Address api.Name  `param:"address" json:"-"`
	Action  string    `param:"action" json:"-"` // whole, or a noun such as "secret"
	Subject string    `param:"subject" json:"-"`
	Outcome api.Name  `param:"outcome" json:"-" validate:"omitempty,oneof=ok refused"`
	Epoch   int64     `param:"epoch" json:"-" validate:"min=0"`
	Since   time.Time `param:"since" json:"-"`
	Until   time.Time `param:"until" json:"-"` // not included
}

// Query chooses a page of records.
type Query struct {
	api.Page
	Filter
	Order api.Name `param:"order" json:"-" validate:"omitempty,oneof=newest oldest"`
}

// Routes returns the package's rows of the route table.
func Routes() []api.Route {
	return []api.Route{
		api.Read(api.Spec{Pattern: "GET /api/v1/audit", Summary: "List audit records, newest first", Access: api.Owner}, List),
		api.Lines(api.Spec{Pattern: "GET /api/v1/audit/export", Summary: "Export audit records as JSON Lines, oldest first", Access: api.Owner}, export),
	}
}

// List returns one page of records.
func List(ctx context.Context, c *api.Call, in Query) (api.List[Record], error) {
	cursor, err := in.Before()
	if err != nil {
		return api.List[Record]{}, err
	}
	page := `id < $1 ORDER BY id DESC`
	if in.Order == "oldest" {
		if page = `id > $1 ORDER BY id`; in.Cursor == "" {
			cursor = 0
		}
	}
	actions, err := matchingActions(ctx, c.DB, strings.TrimSpace(in.Action))
	if err != nil {
		return api.List[Record]{}, err
	}
	subject := strings.TrimSpace(in.Subject)
	rows, err := authority.All[Record](ctx, c.DB, `SELECT id, at, generation, epoch, actor, address, action, subject, refusal, count,
			CASE refusal WHEN '' THEN 'ok' ELSE 'refused' END AS outcome
		FROM audit WHERE ($3 = '' OR actor = $3) AND ($4 = '' OR address = $4)
			AND ($5::text[] IS NULL OR action = ANY($5)) AND ($6 = '' OR lower(subject) = lower($6))
			AND ($7 <> 'ok' OR refusal = '') AND ($7 <> 'refused' OR refusal <> '') AND ($8::bigint = 0 OR epoch = $8)
			AND ($9::timestamptz IS NULL OR at >= $9) AND ($10::timestamptz IS NULL OR at < $10)
			AND `+page+` LIMIT $2`,
		cursor, in.Fetch(), in.Actor, in.Address, actions, subject, in.Outcome, in.Epoch, given(in.Since), given(in.Until))
	return api.NewList(rows, in.Page, func(r Record) string { return strconv.FormatInt(r.ID, 10) }), err
}

// matchingActions turns a noun into the actions that it covers, stepping through
// the index from each action to the next. It is nil for no filter.
func matchingActions(ctx context.Context, db *authority.DB, action string) ([]string, error) {
	if action == "" {
		return nil, nil
	}
	return authority.Values[string](ctx, db, `WITH RECURSIVE known (action) AS (
			SELECT min(action) FROM audit
			UNION ALL SELECT (SELECT min(action) FROM audit WHERE action > known.action) FROM known WHERE action IS NOT NULL)
		SELECT action FROM known WHERE starts_with(lower(action) || '.', lower($1) || '.')`, action)
}

func given(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

func export(ctx context.Context, c *api.Call, in Filter, emit func([]Record) error) error {
	for query := (Query{api.Page{Limit: exportBatch}, in, "oldest"}); ; {
		page, err := List(ctx, c, query)
		if err == nil {
			err = emit(page.Items)
		}
		if query.Cursor = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
}
