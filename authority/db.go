package authority

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/regent/regent/cluster"
)

const (
	// callTimeout bounds every read and write, since a connection can go silent
	// without closing.
	callTimeout = 10 * time.Second
	// dialTimeout keeps a dead address from hiding the next. A host that has answered
	// gets callTimeout to let a main in: starting again would only make it busier.
	dialTimeout = 2 * time.Second
	// Three mains stay within PostgreSQL's default of 100 connections.
	maxConns  = 16
	warmConns = 3
	// readBuffer spares a backup a system call for each 8 KiB, which is all that pgx reads at once.
	readBuffer = 64 << 10
)

// DB is the cluster's database, for reading. To write, hold a Term.
type DB struct {
	pool    *pgxpool.Pool
	control *pgxpool.Pool // takeover, mark and probe, which must not queue behind requests
	feed    feed
	hosts   *hosts
	unwatch func()
	node    atomic.Pointer[cluster.Node] // whose mark the database must have, once there is a keeper
}

// Open prepares connections to url. It does not wait for any.
func Open(url string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx's error quotes the URL, and cannot always find the password in it.
		return nil, errors.New("the database URL is not valid; write it as postgres://USER:PASSWORD@HOST:PORT/NAME, with special characters percent-encoded")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = maxConns
	}
	config.MinConns = min(warmConns, config.MaxConns)
	conn := config.ConnConfig
	if !strings.Contains(url, "default_query_exec_mode") {
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // no named statements, so poolers work
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout, conn.DialFunc = callTimeout, (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	if conn.ValidateConnect == nil {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	conn.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, readBuffer), w)
	}
	config.AfterConnect = func(_ context.Context, c *pgx.Conn) error {
		c.TypeMap().RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC}})
		return nil
	}
	db := &DB{}
	db.supervise(config)
	control := config.Copy()
	control.MinConns, control.MaxConns = 2, 2
	config.AfterConnect = db.vetted(config.AfterConnect)
	conn.Tracer = make(turnstile, openingAtOnce)

	if db.pool, err = pgxpool.NewWithConfig(context.Background(), config); err != nil {
		db.unwatch()
		return nil, err
	}
	if db.control, err = pgxpool.NewWithConfig(context.Background(), control); err != nil {
		db.pool.Close()
		db.unwatch()
		return nil, err
	}
	return db, nil
}

// Close closes all connections, and cuts those that are slow to end or to open.
func (db *DB) Close() {
	defer time.AfterFunc(hangUpAfter, db.unwatch).Stop()
	db.pool.Close()
	db.control.Close()
	db.unwatch()
}

func (db *DB) reset() {
	db.pool.Reset()
	db.control.Reset()
}

func (db *DB) query(ctx context.Context, scan func(pgx.Rows) error, sql string, args []any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	rows, err := db.pool.Query(ctx, sql, args...)
	if err == nil {
		defer rows.Close()
		err = scan(rows)
	}
	return db.classify(err)
}
