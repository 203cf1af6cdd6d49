package authority_test

import (
	"context"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// world is a cluster of keepers over one database with a table of notes.
type world struct {
	*regenttest.Nodes
	t       *testing.T
	url     string
	db      *pgx.Conn
	keepers sync.Map

	// These apply to mains started from then on.
	migrations fstest.MapFS
	urlOf      func(*regenttest.Node) string
	workers    func(*regenttest.Node) []authority.Worker
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, url: postgrestest.URL(t), migrations: fstest.MapFS{"0002_notes.sql": {Data: []byte(`CREATE TABLE notes (text text PRIMARY KEY)`)}}}
	w.db = postgrestest.Connect(t, w.url)
	w.urlOf = func(*regenttest.Node) string { return w.url }
	w.workers = func(*regenttest.Node) []authority.Worker { return nil }
	return w
}

func (w *world) start(mains int) *world {
	w.Nodes = regenttest.StartNodes(w.t, mains, func(ctx context.Context, n *regenttest.Node) {
		schema, err := authority.NewSchema(w.migrations)
		assert.NoError(w.t, err)
		db, err := authority.Open(w.urlOf(n))
		assert.NoError(w.t, err)
		defer db.Close()
		keeper := authority.NewKeeper(n.Node, db, schema, n.Log)
		w.keepers.Store(n, keeper)
		keeper.Run(ctx, w.workers(n)...)
	})
	return w
}

// term returns the leader, and its term.
func (w *world) term() (leader *regenttest.Node, term *authority.Term) {
	regenttest.Await(w.t, "a main has a term", func() bool {
		leader = w.Leader()
		keeper, _ := w.keepers.Load(leader)
		term, _ = keeper.(*authority.Keeper).Term(w.t.Context())
		return term != nil
	})
	return leader, term
}

// passTo makes heir Raft's leader, whether or not it then takes writes.
func (w *world) passTo(heir *regenttest.Node) {
	regenttest.Await(w.t, heir.Name+" is elected", func() bool {
		for _, n := range w.All {
			if n != heir && n.Elected() {
				return n.HandOver(w.t.Context(), heir.Self()) == nil
			}
		}
		return heir.Elected()
	})
}

func (w *world) exec(sql string) {
	w.t.Helper()
	_, err := w.db.Exec(w.t.Context(), sql)
	require.NoError(w.t, err)
}

func (w *world) count(sql string) int { return postgrestest.Value[int](w.t, w.db, sql) }

func note(text string) func(context.Context, *authority.Tx) error {
	return func(_ context.Context, tx *authority.Tx) error {
		tx.Queue(`INSERT INTO notes VALUES ($1)`, text)
		tx.Audit(authority.Entry{Actor: "test", Action: "note.write", Subject: text})
		return nil
	}
}
