package authority_test

import (
	"context"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/ops/regenttest"
)

func TestTheFeedTellsOfEveryChangeToATable(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.migrations["0003_feed.sql"] = &fstest.MapFile{Data: []byte(`
		CREATE TABLE pins (note text REFERENCES notes ON DELETE CASCADE);
		CREATE TABLE copies (text text);
		CREATE TABLE quiet (text text);
		CREATE FUNCTION keep() RETURNS void LANGUAGE sql AS $$ INSERT INTO copies VALUES ('') $$;
		CREATE FUNCTION unpinned() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM keep(); RETURN NULL; END $$;
		CREATE TRIGGER unpinned AFTER DELETE ON pins FOR EACH ROW EXECUTE FUNCTION unpinned()`)}
	_, term := w.start(1).term()
	found, _ := w.keepers.Load(w.All[0])
	keeper, ctx := found.(*authority.Keeper), t.Context()
	write := func(sql string) error {
		return term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
			tx.Queue(sql)
			return nil
		})
	}
	unmoved, err := keeper.Watch(ctx, "quiet")
	require.NoError(t, err)

	for _, step := range [][2]string{
		{"notes", "INSERT INTO notes VALUES ('a'), ('b')"},
		{"pins", "WITH n AS (SELECT text FROM notes FOR UPDATE) insert\n\tinto pins SELECT * FROM n"},
		{"pins", "DELETE FROM notes WHERE text = 'a'"},
		{"copies", "DELETE FROM notes WHERE text = 'b'"},
		{"copies", "SELECT keep()"},
		{"copies", `UPDATE "copies" SET text = 'c'`},
	} {
		changed, err := keeper.Watch(ctx, step[0])
		require.NoError(t, err)
		require.NoError(t, write(step[1]))
		assert.Len(t, changed, 1, step)
	}
	require.Error(t, write(`INSERT INTO quiet VALUES ((1/0)::text)`))
	assert.Empty(t, unmoved)
	_, err = keeper.Watch(ctx, "quite")
	require.ErrorContains(t, err, "no table named quite")

	t.Log("a commit in doubt may have landed")
	doubted, err := keeper.Watch(ctx, "notes")
	require.NoError(t, err)
	require.ErrorIs(t, write(`INSERT INTO notes SELECT pg_terminate_backend(pg_backend_pid())::text`), authority.ErrUnknown)
	assert.Len(t, doubted, 1)

	t.Log("a watch ends with its term")
	w.exec(regenttest.Alone + `UPDATE authority SET epoch = epoch + 1`)
	_, open := <-unmoved
	assert.False(t, open)
}
