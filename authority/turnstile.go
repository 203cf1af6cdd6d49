package authority

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// openingAtOnce bounds the connections that a pool is opening. Each costs a
// process and a password hash, so on a busy host a whole pool's would all pass
// their deadline together, and start again together, for as long as callers wait.
const openingAtOnce = 3

// turnstile is a tracer, because only that hears of an attempt before its deadline
// is set and also of its end.
type turnstile chan struct{}

// TraceConnectStart waits for attempts that end with their deadline or their pool.
func (t turnstile) TraceConnectStart(ctx context.Context, _ pgx.TraceConnectStartData) context.Context {
	t <- struct{}{}
	return ctx
}

func (t turnstile) TraceConnectEnd(context.Context, pgx.TraceConnectEndData) { <-t }

func (turnstile) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (turnstile) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
