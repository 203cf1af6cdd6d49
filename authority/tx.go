package authority

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Tx is a write transaction. It sends nothing, and holds no connection, until
// a result is needed: statements are queued, and travel with the next query or
// with the commit. A write that reads nothing takes one round trip, and slow
// work done before the first query is done outside the transaction.
type Tx struct {
	db           *DB
	pool         *pgxpool.Pool
	term         *Term
	conn         *pgxpool.Conn
	queued       *pgx.Batch
	sent         []*pgx.QueuedQuery
	entries      []Entry // for the audit log, written at the end in one statement
	brief        bool
	refusals     map[string]error
	wakes        []func()
	acknowledged bool
	failed       error // after which PostgreSQL would roll back whatever follows
}

// Queue adds a statement. Its error comes from the next query or the commit.
func (tx *Tx) Queue(sql string, args ...any) { tx.queued.Queue(sql, args...) }

// Refuse makes a violation of the named constraint fail the write with err.
func (tx *Tx) Refuse(constraint string, err error) {
	if tx.refusals == nil {
		tx.refusals = map[string]error{}
	}
	tx.refusals[constraint] = err
}

// Wake calls fn once the transaction has ended, however it ended, since a lost
// reply can hide a commit. It is for telling a worker to look.
func (tx *Tx) Wake(fn func()) { tx.wakes = append(tx.wakes, fn) }

// Acknowledged tells a function given to Wake whether the commit is certain.
func (tx *Tx) Acknowledged() bool { return tx.acknowledged }

func (tx *Tx) query(ctx context.Context, scan func(pgx.Rows) error, sql string, args []any) error {
	var scanned error
	tx.queued.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		scanned = scan(rows) // finding no row leaves the transaction usable
		rows.Close()
		return rows.Err()
	})
	if err := tx.flush(ctx); err != nil {
		return err
	}
	return scanned
}

// script runs several statements that may depend on each other's DDL.
func (tx *Tx) script(ctx context.Context, sql string) error {
	if err := tx.flush(ctx); err != nil {
		return err
	}
	return tx.fail(tx.conn.Conn().PgConn().Exec(ctx, sql).Close())
}

func (tx *Tx) acquire(ctx context.Context) (err error) {
	if tx.failed == nil && tx.conn == nil {
		tx.conn, err = tx.pool.Acquire(ctx)
	}
	return tx.fail(err)
}

func (tx *Tx) flush(ctx context.Context) error {
	if err := tx.acquire(ctx); err != nil {
		return err
	}
	batch := tx.queued
	tx.queued, tx.sent = &pgx.Batch{}, append(tx.sent, batch.QueuedQueries...)
	return tx.fail(tx.conn.SendBatch(ctx, batch).Close())
}

func (tx *Tx) fail(err error) error {
	if tx.failed != nil || err == nil {
		return tx.failed
	}
	tx.failed = tx.db.classify(err)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && tx.refusals[pgErr.ConstraintName] != nil {
		tx.failed = tx.refusals[pgErr.ConstraintName]
	}
	return tx.failed
}

func (tx *Tx) commit(ctx context.Context) error {
	if err := tx.acquire(ctx); err != nil {
		return err
	}
	tx.queueEntries()
	tx.Queue("COMMIT")
	err := tx.flush(ctx)
	if cutShort(tx.conn) && err == nil {
		err = errCutShort
	}
	tx.acknowledged = err == nil
	if tx.acknowledged && len(tx.entries) > 0 { // one that wrote nothing waits for no standby
		tx.db.hosts.committed.Store(true)
	}
	// Once the COMMIT is sent, only a live connection proves that the server did not get to it.
	_, unsent := errors.AsType[pgx.ErrPreprocessingBatch](err)
	if err != nil && tx.conn.Conn().IsClosed() && !unsent && !pgconn.SafeToRetry(err) {
		err = fmt.Errorf("%w: %s", ErrUnknown, err.Error())
	}
	tx.db.feed.publish(tx.sent, err)
	return err
}

// transact runs fn in a transaction that has not passed the fence yet.
func (db *DB) transact(ctx context.Context, pool *pgxpool.Pool, fn func(context.Context, *Tx) error) error {
	tx := &Tx{db: db, pool: pool, queued: &pgx.Batch{}}
	defer tx.close(ctx)
	tx.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	if err := fn(ctx, tx); err != nil {
		return err
	}
	if tx.brief && tx.conn == nil && tx.failed == nil {
		return tx.commitBrief(ctx)
	}
	return tx.commit(ctx)
}

func (tx *Tx) close(ctx context.Context) {
	if tx.conn != nil {
		if conn := tx.conn.Conn().PgConn(); !conn.IsClosed() && conn.TxStatus() != 'I' {
			_ = conn.Exec(ctx, "ROLLBACK").Close() // failing that, the pool closes the connection
		}
		tx.conn.Release()
	}
	for _, wake := range tx.wakes {
		wake()
	}
}
