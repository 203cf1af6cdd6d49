package authority_test

import (
	"bytes"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
)

const copying = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY (SELECT%'`

// heldBuffer calls hold before it takes rows, which follow the header.
type heldBuffer struct {
	bytes.Buffer
	hold func()
}

func (b *heldBuffer) Write(p []byte) (int, error) {
	if b.Len() > 0 {
		b.hold()
	}
	return b.Buffer.Write(p)
}

func TestALargeTableIsCopiedAsItWasAndEachRowOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start(1)
	_, term := w.term()
	const rows = 40_000 // in four pieces
	w.exec(`CREATE TABLE large (n int, padding text) WITH (fillfactor = 10); CREATE TABLE copied (LIKE large)`)
	w.exec(`INSERT INTO large SELECT n, md5(n::text) FROM generate_series(1, 40000) n`)
	require.Greater(t, w.count(`SELECT pg_relation_size('large')`), 24<<20)

	var rewriting sync.WaitGroup
	defer rewriting.Wait()
	require.NoError(t, term.Snapshot(t.Context(), func(s *authority.Snapshot) error {
		copiesWhole := func(connections int) {
			data := heldBuffer{hold: sync.OnceFunc(func() {
				assert.Eventually(t, func() bool { return w.count(copying) == connections }, regenttest.Patience, time.Millisecond)
			})}
			counted, err := s.Copy(t.Context(), authority.Table{Name: "large", Columns: []string{"n", "padding"}}, &data)
			require.NoError(t, err)
			assert.EqualValues(t, rows, counted)
			w.exec(`TRUNCATE copied`)
			_, err = w.db.PgConn().CopyFrom(t.Context(), &data, `COPY copied FROM STDIN (FORMAT binary)`)
			require.NoError(t, err)
			assert.Equal(t, rows, w.count(`SELECT count(*) FROM copied`))
			assert.Equal(t, rows, w.count(`SELECT count(DISTINCT n) FROM copied WHERE padding = md5(n::text)`))
		}
		w.exec(`UPDATE large SET padding = 'later' WHERE n % 7 = 0; DELETE FROM large WHERE n % 11 = 0`)
		copiesWhole(2)

		// This waits for the snapshot, and a second connection would wait for it.
		other := postgrestest.Connect(t, w.url)
		rewriting.Go(func() {
			_, err := other.Exec(t.Context(), `VACUUM FULL large`)
			assert.NoError(t, err)
		})
		regenttest.Await(t, "the rewrite waits", func() bool {
			return w.count(`SELECT count(*) FROM pg_locks WHERE relation = 'large'::regclass AND NOT granted`) > 0
		})
		copiesWhole(1)
		return nil
	}))
}
