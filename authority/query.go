package authority

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// ErrNoRows is what One and Value return when nothing matched.
var ErrNoRows = pgx.ErrNoRows

// Querier is a *DB or a *Tx.
type Querier interface {
	query(ctx context.Context, scan func(pgx.Rows) error, sql string, args []any) error
}

// One returns the first row as a struct whose fields are named like its columns.
func One[T any](ctx context.Context, q Querier, sql string, args ...any) (T, error) {
	return collect(ctx, q, pgx.CollectOneRow[T], pgx.RowToStructByNameLax[T], sql, args)
}

// All returns every row as One does.
func All[T any](ctx context.Context, q Querier, sql string, args ...any) ([]T, error) {
	return collect(ctx, q, pgx.CollectRows[T], pgx.RowToStructByNameLax[T], sql, args)
}

// Value returns the only column of the first row.
func Value[T any](ctx context.Context, q Querier, sql string, args ...any) (T, error) {
	return collect(ctx, q, pgx.CollectOneRow[T], pgx.RowTo[T], sql, args)
}

// Values returns the only column of every row.
func Values[T any](ctx context.Context, q Querier, sql string, args ...any) ([]T, error) {
	return collect(ctx, q, pgx.CollectRows[T], pgx.RowTo[T], sql, args)
}

func collect[T, R any](ctx context.Context, q Querier, gather func(pgx.Rows, pgx.RowToFunc[T]) (R, error), row pgx.RowToFunc[T], sql string, args []any) (result R, err error) {
	err = q.query(ctx, func(rows pgx.Rows) (err error) {
		result, err = gather(rows, row)
		return err
	}, sql, args)
	return result, err
}
