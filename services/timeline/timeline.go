// Package timeline records each change of leader, with its cause and how long
// no main took writes, and warns while the next loss would be one too many.
//
// The new leader writes what it saw itself, so no clocks are compared.
package timeline

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// Migrations holds the table of changes.
//
//go:embed *.sql
var Migrations embed.FS

// keep is how many changes are remembered.
const keep = 10_000

// The causes of a change that no main saw.
const (
	founded   cluster.Cause = "founded"
	restored  cluster.Cause = "restored"
	restarted cluster.Cause = "restarted"
)

// explanations take the previous leader, and then the new one.
var explanations = map[cluster.Cause]string{
	founded:               "Main %[2]s founded the cluster.",
	restored:              "Main %[2]s began a new generation, after a restore or recovery.",
	restarted:             "Main %[2]s started, and found no leader.",
	cluster.CauseHandover: "Main %[1]s handed over to %[2]s.",
	cluster.CauseStopped:  "Main %[1]s was stopped.",
	cluster.CauseDied:     "Main %[1]s died.",
	cluster.CauseSilent:   "Main %[1]s went silent: it froze, or was cut off.",
	cluster.CauseDatabase: "Main %[1]s could not write to the database.",
	cluster.CauseDisk:     "Main %[1]s could not write to its disk.",
	cluster.CauseElection: "Main %[1]s lost its majority.",
}

// Change is the start of one term.
type Change struct {
	At          time.Time     `json:"at"`
	Generation  uint64        `json:"generation"`
	Epoch       cluster.Epoch `json:"epoch"`
	Leader      string        `json:"leader"`
	Previous    string        `json:"previous,omitempty"`
	Cause       cluster.Cause `json:"cause" jsonschema:"enum=founded,enum=restored,enum=restarted,enum=handover,enum=stopped,enum=died,enum=silent,enum=database,enum=disk,enum=election"`
	Explanation string        `json:"explanation"`
	OutageMS    *float64      `json:"outage_ms,omitempty"` // unknown if the new leader did not see it begin

	Serial int64 `json:"-"`
}

// Routes returns the package's rows of the route table.
func Routes() []api.Route {
	return []api.Route{
		api.Read(api.Spec{Pattern: "GET /api/v1/cluster/history", Summary: "List changes of leader, newest first", Access: api.Viewer}, list),
	}
}

func list(ctx context.Context, c *api.Call, page api.Page) (api.List[Change], error) {
	before, err := page.Before()
	if err != nil {
		return api.List[Change]{}, err
	}
	rows, err := authority.All[Change](ctx, c.DB, `SELECT * FROM leader_changes WHERE serial < $1 ORDER BY serial DESC LIMIT $2`, before, page.Fetch())
	for i, change := range rows {
		rows[i].Explanation = fmt.Sprintf(explanations[change.Cause], change.Previous, change.Leader)
	}
	return api.NewList(rows, page, func(c Change) string { return strconv.FormatInt(c.Serial, 10) }), err
}

// Recorder records its own term.
func Recorder(node *cluster.Node) authority.Worker {
	return authority.Worker{Name: "timeline", Every: 24 * time.Hour, Pass: func(ctx context.Context, term *authority.Term) error {
		a, lapse := term.Authority(), node.Lapse()
		if lapse.To != a.Epoch {
			return nil // a successor serves already
		}
		return term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
			last, err := authority.One[Change](ctx, tx, `SELECT * FROM leader_changes ORDER BY serial DESC LIMIT 1`)
			if err != nil && !errors.Is(err, authority.ErrNoRows) || last.Generation == a.Generation.Counter && last.Epoch == a.Epoch {
				return err
			}
			var outage *float64
			cause := restarted
			switch {
			case lapse.From != 0 && (last.Generation != a.Generation.Counter || lapse.From >= last.Epoch):
				cause, outage = lapse.Cause, new(cluster.Milliseconds(max(0, lapse.Until.Sub(lapse.Since))))
			case last.Serial == 0:
				cause = founded
			case last.Generation != a.Generation.Counter:
				cause = restored
			}
			tx.Queue(`INSERT INTO leader_changes (at, generation, epoch, leader, previous, cause, outage_ms) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
				lapse.Until, a.Generation.Counter, a.Epoch, node.Self().Name, cmp.Or(lapse.Leader, last.Leader), cause, outage)
			tx.Queue(`DELETE FROM leader_changes WHERE serial <= $1`, last.Serial+1-keep)
			return nil
		})
	}}
}
