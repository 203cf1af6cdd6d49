package bench

import (
	"context"
	"fmt"
	"testing"
	"testing/fstest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
)

// BenchmarkFence commits two inserts through a term, each in a transaction of its
// own, beside the same in a database that has no fence. It also reports the rate
// when writes that arrive together share a fence and a commit, as the API's do.
func BenchmarkFence(b *testing.B) {
	const (
		table  = `CREATE TABLE notes (id text PRIMARY KEY, at timestamptz NOT NULL DEFAULT now())`
		insert = `INSERT INTO notes (id) VALUES ($1)`
		// The machine's speed drifts within seconds by more than the fence costs, so
		// each short round is compared with its neighbour.
		round, rounds = 100 * time.Millisecond, 211
	)
	schema, err := authority.NewSchema(fstest.MapFS{"0002_notes.sql": {Data: []byte(table)}})
	require.NoError(b, err)
	url, terms := postgrestest.URL(b), make(chan *authority.Keeper, 1)
	regenttest.StartNodes(b, 1, func(ctx context.Context, n *regenttest.Node) {
		db, err := authority.Open(url)
		assert.NoError(b, err)
		defer db.Close()
		keeper := authority.NewKeeper(n.Node, db, schema, n.Log)
		terms <- keeper
		keeper.Run(ctx)
	})
	term, err := (<-terms).Term(b.Context())
	require.NoError(b, err)
	inserts := func(_ context.Context, tx *authority.Tx) error {
		tx.Queue(insert, api.NewID())
		tx.Queue(insert, api.NewID())
		return nil
	}
	fenced := func(ctx context.Context) error { return term.Write(ctx, inserts) }
	shared := func(ctx context.Context) error { return term.WriteBrief(ctx, inserts) }

	config, err := pgxpool.ParseConfig(postgrestest.URL(b))
	require.NoError(b, err)
	config.MaxConns, config.ConnConfig.DefaultQueryExecMode = 16, pgx.QueryExecModeCacheDescribe // as a main's
	pool, err := pgxpool.NewWithConfig(b.Context(), config)
	require.NoError(b, err)
	defer pool.Close()
	_, err = pool.Exec(b.Context(), table)
	require.NoError(b, err)
	unfenced := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // as a main's
		defer cancel()
		var batch pgx.Batch
		batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
		batch.Queue(insert, api.NewID())
		batch.Queue(insert, api.NewID())
		batch.Queue("COMMIT")
		return pool.SendBatch(ctx, &batch).Close()
	}

	rate := func(write func(context.Context) error) func() float64 {
		return func() float64 {
			return inParallel(b, round, func(int) func(context.Context) error { return write }).rate
		}
	}
	taken := alternate(rounds, rate(fenced), rate(unfenced))
	var costs []float64
	for i := range rounds {
		costs = append(costs, taken[1][i]/taken[0][i])
	}
	fmt.Printf("%-62s median %9.0f fenced, %.0f unfenced\n", "transactions a second", median(taken[0]), median(taken[1]))
	atMost(b, "transactions: unfenced, over fenced, round by round", median(costs), 1, 1/0.8)
	rates := medianRates(rounds/10, rate(shared), rate(unfenced)) // afterwards, since it fills the table sooner
	fmt.Printf("%-62s median %9.0f fenced and shared, %.0f unfenced\n", "transactions a second", rates[0], rates[1])
}
