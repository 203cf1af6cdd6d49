package vault_test

import (
	"context"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/vault"
)

func TestCredentialsAreSealedAndBoundToTheirNames(t *testing.T) {
	t.Parallel()
	files, err := fs.Glob(vault.Migrations, "*.sql")
	require.NoError(t, err)
	tables, err := vault.Migrations.ReadFile(files[0])
	require.NoError(t, err)
	schema, err := authority.NewSchema(fstest.MapFS{"0002_vault.sql": {Data: append([]byte(`CREATE TABLE projects (name text COLLATE "C" PRIMARY KEY);`), tables...)}})
	require.NoError(t, err)
	db, err := authority.Open(postgrestest.URL(t))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	var keeper *authority.Keeper
	node := regenttest.StartNodes(t, 1, func(ctx context.Context, n *regenttest.Node) {
		keeper = authority.NewKeeper(n.Node, db, schema, n.Log)
		keeper.Run(ctx)
	}).Leader()
	term, err := keeper.Term(t.Context())
	require.NoError(t, err)

	credentials := vault.Credentials{Keys: node.Keys()}
	require.NoError(t, term.Write(t.Context(), func(_ context.Context, tx *authority.Tx) error {
		for _, pair := range [][2]string{{"dns/a", "first"}, {"dns/a", "second"}, {"dns/gone", "third"}} {
			require.NoError(t, credentials.Put(tx, pair[0], []byte(pair[1])))
		}
		credentials.Delete(tx, "dns/gone")
		tx.Queue(`INSERT INTO credentials (name, value) SELECT 'dns/copy', value FROM credentials WHERE position('second' IN value) = 0`)
		return nil
	}))
	value, err := credentials.Get(t.Context(), db, "dns/a")
	require.NoError(t, err)
	require.Equal(t, "second", string(value))
	_, err = credentials.Get(t.Context(), db, "dns/gone")
	require.ErrorIs(t, err, authority.ErrNoRows)
	_, err = credentials.Get(t.Context(), db, "dns/copy")
	require.ErrorContains(t, err, "authentication failed")
}
