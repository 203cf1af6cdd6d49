package authority_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
)

func TestBriefWritesShareACommitAndNoFailure(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start(1)
	_, term := w.term()
	taken := errors.New("taken")
	var written, refused atomic.Int64
	// burst writes each text at the same moment.
	burst := func(texts ...string) *sync.WaitGroup {
		var writing sync.WaitGroup
		for _, text := range texts {
			writing.Go(func() {
				err := term.WriteBrief(t.Context(), func(ctx context.Context, tx *authority.Tx) error {
					switch text {
					case "bad statement":
						tx.Queue(`SELECT FROM nowhere`)
					case "bad argument":
						tx.Queue(`SELECT $1::integer`, 1<<40)
					default:
						tx.Queue(`SELECT $1::integer -- which no connection knows yet: `+text, 0)
					}
					tx.Refuse("notes_pkey", taken)
					tx.Wake(func() {
						if tx.Acknowledged() {
							written.Add(1)
						}
					})
					return note(text)(ctx, tx)
				})
				if strings.HasPrefix(text, "bad") {
					assert.Error(t, err)
					assert.NotErrorIs(t, err, authority.ErrUnknown)
				} else if err != nil && assert.ErrorIs(t, err, taken) {
					refused.Add(1)
				}
			})
		}
		return &writing
	}
	serial := 0
	fresh := func(n int) (texts []string) {
		for range n {
			serial++
			texts = append(texts, strconv.Itoa(serial))
		}
		return texts
	}

	regenttest.Await(t, "some writes share a transaction", func() bool {
		burst(fresh(32)...).Wait()
		return w.count(`SELECT count(DISTINCT xmin::text) FROM notes`) < serial
	})
	texts := fresh(16)
	burst(append(texts, texts...)...).Wait()
	require.EqualValues(t, 16, refused.Load(), "of each pair, one")
	for _, bad := range []string{"bad statement", "bad argument"} {
		burst(slices.Insert(fresh(31), 16, bad)...).Wait()
		require.EqualValues(t, serial, written.Load(), "beside a %s", bad)
	}

	holder, err := postgrestest.Connect(t, w.url).Begin(t.Context())
	require.NoError(t, err)
	_, err = holder.Exec(t.Context(), `SELECT regent_admit(); INSERT INTO notes VALUES ('held')`)
	require.NoError(t, err)
	others := fresh(31)
	writing := burst(append(others[:16:16], append([]string{"held"}, others[16:]...)...)...)
	regenttest.Await(t, "all pass the one that waits for a row", func() bool { return written.Load() == int64(serial) })
	require.NoError(t, holder.Rollback(t.Context()))
	writing.Wait()

	require.EqualValues(t, serial+1, written.Load())
	require.Equal(t, serial+1, w.count(`SELECT count(*) FROM notes`))
	require.Equal(t, serial+1, w.count(`SELECT count(*) FROM audit JOIN notes ON text = subject AND notes.xmin = audit.xmin`))
	require.Equal(t, serial+1, w.count(`SELECT count(*) FROM audit WHERE action = 'note.write'`))
}
