package authority_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
)

// stallAcrossTakeover holds a write, inside its transaction or just before it,
// until another main leads. It returns the outcome and how many rows landed.
func stallAcrossTakeover(w *world, inside bool) (landed int, err error) {
	old, term := w.term()
	err = term.Write(w.t.Context(), func(ctx context.Context, tx *authority.Tx) error {
		_ = note("stale")(ctx, tx)
		if inside {
			_, err := authority.Value[int](ctx, tx, `SELECT 1`)
			require.NoError(w.t, err)
		}
		w.passTo(w.Other(old))
		w.Leader(old)
		return nil
	})
	return w.count(`SELECT count(*) FROM notes`), err
}

func TestAWriteStalledAcrossATakeoverNeverLands(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// Under this default, a fence that did not pin its own level would pass.
	w.exec(`ALTER DATABASE ` + w.db.Config().Database + ` SET default_transaction_isolation = 'repeatable read'`)
	w.start(2)

	landed, err := stallAcrossTakeover(w, true)
	assert.Error(t, err)
	assert.Zero(t, landed)

	landed, err = stallAcrossTakeover(w, false)
	assert.ErrorIs(t, err, authority.ErrFenced)
	assert.Zero(t, landed)
	assert.Zero(t, w.count(`SELECT count(*) FROM audit WHERE action = 'note.write'`))

	// The control: with the fence removed, the same write lands.
	w.exec(`CREATE OR REPLACE PROCEDURE regent_fence(my_pass text)
		LANGUAGE sql AS 'SELECT regent_admit()'`)
	landed, err = stallAcrossTakeover(w, true)
	assert.NoError(t, err)
	assert.Equal(t, 1, landed)
}

func TestTheFenceInSQL(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start(1)
	_, term := w.term()
	a := term.Authority()

	for _, sql := range []string{`INSERT INTO notes VALUES ('x')`, `UPDATE notes SET text = 'x'`, `DELETE FROM audit`, `TRUNCATE notes`, `UPDATE authority SET epoch = 0`} {
		_, err := w.db.Exec(t.Context(), sql)
		assert.ErrorContains(t, err, "did not enter through the fence", sql)
	}

	// enter returns the settings that the commit would be made with. It holds the mark
	// still and makes the stored pass known, so that this one takes the fence's short way.
	enter := func(set, pass string) (settings string, err error) {
		err = pgx.BeginTxFunc(t.Context(), w.db, pgx.TxOptions{BeginQuery: "BEGIN; SET LOCAL " + set + "; LOCK authority IN SHARE MODE"}, func(tx pgx.Tx) error {
			if err := tx.QueryRow(t.Context(), `SELECT `+pass+` FROM authority, setval('known_pass', hashtextextended(pass, regent_pass_seed()))`).Scan(&pass); err != nil {
				return err
			}
			if _, err := tx.Exec(t.Context(), `CALL regent_fence($1)`, pass); err != nil {
				return err
			}
			return tx.QueryRow(t.Context(), `WITH written AS (DELETE FROM notes)
				SELECT current_setting('synchronous_commit') || ' ' || current_setting('client_min_messages')`).Scan(&settings)
		})
		return settings, err
	}
	const usual, shape = "synchronous_commit = on", `format('%s/%s/%s %s', `
	_, err := enter("transaction_isolation = 'repeatable read'", "pass")
	assert.ErrorContains(t, err, "needs READ COMMITTED")
	for pass, refusal := range map[string]string{
		`generation + 1, generation_id, epoch, mark`: "fenced out",
		`generation, 'rival', epoch, mark`:           "fenced out",
		`generation, generation_id, epoch + 1, mark`: "fenced out",
		`generation, generation_id, epoch, mark + 1`: "behind",
	} {
		_, err = enter(usual, shape+pass+")")
		assert.ErrorContains(t, err, refusal, pass)
	}
	for set, want := range map[string]string{
		usual:                               "on notice",
		"synchronous_commit = off":          "on notice",
		"synchronous_commit = remote_apply": "remote_apply notice",
		"client_min_messages = error":       "on warning",
	} {
		for _, pass := range []string{"pass", shape + "generation, generation_id, epoch, mark - 1)"} {
			settings, err := enter(set, pass)
			require.NoError(t, err, set)
			assert.Equal(t, want, settings, set)
		}
	}
	_, err = w.db.Exec(t.Context(), `INSERT INTO notes VALUES ('x')`)
	assert.Error(t, err, "the pass must end with its transaction, or a pooler would hand it on")

	// A takeover that is not higher does nothing, and ends nobody's transaction.
	require.NoError(t, term.Write(t.Context(), func(ctx context.Context, tx *authority.Tx) error {
		_, err := authority.Value[int](ctx, tx, `SELECT 1`)
		require.NoError(t, err)
		for _, claim := range [][]any{{1, a.Generation.ID, a.Epoch}, {1, "a rival's", a.Epoch + 9}, {0, "older", a.Epoch + 9}} {
			_, err := w.db.Exec(t.Context(), `SELECT regent_take_over($1, $2, $3, 0)`, claim...)
			assert.ErrorContains(t, err, "fenced out", claim)
		}
		return note("current")(ctx, tx)
	}))
}

func TestAKnownPassEndsWithItsRow(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start(1)
	w.Leader().Stop()
	pass := postgrestest.Value[string](t, w.db, `SELECT pass FROM authority`)
	enterAfter := func(change string) error {
		w.exec(`CALL regent_fence('` + pass + `')`)
		w.exec(`BEGIN; SET LOCAL session_replication_role = replica; ` + change) // so no trigger has a part
		defer w.exec(`ROLLBACK`)
		_, err := w.db.Exec(t.Context(), `CALL regent_fence($1)`, pass)
		return err
	}
	const goBack = `UPDATE authority SET mark = mark - 1; `
	assert.NoError(t, enterAfter(goBack), "the control: a known pass is not looked for in the row")
	assert.ErrorContains(t, enterAfter(`SELECT regent_take_over(generation, generation_id, epoch + 1, 0) FROM authority`), "fenced out")
	assert.ErrorContains(t, enterAfter(`SELECT regent_admit(); `+goBack), "behind")
	assert.ErrorContains(t, enterAfter(goBack+`ALTER SEQUENCE known_pass RENAME TO dumped;
		CREATE SEQUENCE known_pass MINVALUE -9223372036854775808; SELECT setval('known_pass', last_value) FROM dumped`), "behind", "in a copy")
}

func TestARowPutBackBehindTheFenceEndsTheTerm(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start(1)
	leader, term := w.term()
	regenttest.Await(t, "Raft has a mark", func() bool { return leader.Mark().Count > 1 })

	w.exec(`BEGIN; SELECT regent_admit(); UPDATE authority SET mark = 0`)
	regenttest.Await(t, "a mark has passed the fence, and waits for the row", func() bool {
		return w.count(`SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))`) > 0
	})
	w.exec(`COMMIT`)
	regenttest.Await(t, "the term ends", func() bool { return term.Context().Err() != nil })
	assert.ErrorIs(t, context.Cause(term.Context()), authority.ErrBehind)
	assert.Zero(t, w.count(`SELECT mark FROM authority`))
}

func TestAWriteEndsInOneOfThreeWays(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start(1)
	_, term := w.term()
	require.NoError(t, term.Write(t.Context(), note("one")))

	taken, woken := errors.New("taken"), false
	err := term.Write(t.Context(), func(ctx context.Context, tx *authority.Tx) error {
		tx.Refuse("notes_pkey", taken)
		tx.Wake(func() { woken = true })
		return errors.Join(note("two")(ctx, tx), note("one")(ctx, tx))
	})
	assert.Equal(t, taken, err)
	assert.True(t, woken)

	err = term.Write(t.Context(), func(ctx context.Context, tx *authority.Tx) error {
		_, _ = authority.Value[int](ctx, tx, `SELECT 1/0`)
		return note("after a swallowed error")(ctx, tx)
	})
	assert.ErrorContains(t, err, "division by zero")

	err = term.Write(t.Context(), func(ctx context.Context, tx *authority.Tx) error {
		tx.Queue(`SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(10)`)
		return note("cut off")(ctx, tx)
	})
	assert.ErrorIs(t, err, authority.ErrUnknown)

	assert.Equal(t, 1, w.count(`SELECT count(*) FROM notes`))
	assert.Equal(t, 1, w.count(`SELECT count(*) FROM audit WHERE action = 'note.write'`))
}

func TestADatabaseThatWentBackStopsMutation(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start(1)
	leader, term := w.term()
	regenttest.Await(t, "Raft has a mark", func() bool { return leader.Mark().Count > 1 })

	w.exec(regenttest.Alone + `UPDATE authority SET mark = 0`)
	assert.Error(t, term.Write(t.Context(), note("on lost history")))
	regenttest.Await(t, "status says so", func() bool {
		return strings.Contains(strings.Join(leader.Status().Problems, " "), "has lost commits")
	})
	assert.Empty(t, leader.Status().Leader)
	assert.Zero(t, w.count(`SELECT count(*) FROM notes`))

	w.exec(`SELECT regent_admit(); UPDATE authority SET mark = 1000`) // the copy that has them
	_, term = w.term()
	assert.NoError(t, term.Write(t.Context(), note("again")))
}

func TestMigrations(t *testing.T) {
	t.Parallel()
	_, err := authority.NewSchema(fstest.MapFS{"0003_gap.sql": {}})
	assert.ErrorContains(t, err, "out of sequence")

	w := newWorld(t).start(1)
	a, term := w.term()
	require.NoError(t, term.Write(t.Context(), note("kept")))
	restartWith := func(sql string) {
		a.Stop()
		if delete(w.migrations, "0003_more.sql"); sql != "" {
			w.migrations["0003_more.sql"] = &fstest.MapFile{Data: []byte(sql)}
		}
		w.Start(a)
	}
	awaitProblem := func(text string) {
		regenttest.Await(t, "status says "+text, func() bool { return strings.Contains(strings.Join(a.Status().Problems, " "), text) })
		assert.Empty(t, a.Status().Leader)
	}

	restartWith(`CREATE TABLE more (x int); DELETE FROM notes; SELECT 1/0`)
	awaitProblem("apply migration 0003_more.sql")
	assert.False(t, postgrestest.Value[bool](t, w.db, `SELECT to_regclass('more') IS NOT NULL`))

	restartWith(`CREATE TABLE more AS SELECT text FROM notes`)
	w.Leader()
	assert.Equal(t, 1, w.count(`SELECT count(*) FROM more`))
	_, err = w.db.Exec(t.Context(), `DELETE FROM more`)
	assert.ErrorContains(t, err, "did not enter through the fence")

	restartWith("")
	awaitProblem("has schema 3, and this main knows only 2")
}
