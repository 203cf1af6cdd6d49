package authority

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// hangUpAfter is how long a connection that was given up on may take to cancel
// its query. pgx would keep its place in the pool for 15 s.
const hangUpAfter = time.Second

// Keys of a connection's custom data.
const (
	hangUpKey   = "hang up"
	cutShortKey = "cut short"
)

var errCutShort = fmt.Errorf("%w: its wait for a synchronous standby was cancelled", ErrUnknown)

// supervise prepares a pool for a database that fails over, and watches its hosts
// until db.unwatch, which also cuts every connection.
func (db *DB) supervise(config *pgxpool.Config) {
	db.hosts = newHosts(&config.ConnConfig.Config, func() uint64 {
		if node := db.node.Load(); node != nil {
			return node.Mark().Count
		}
		return math.MaxUint64
	})
	ctx, stop := context.WithCancel(context.Background())
	config.ConnConfig.DialFunc = tethered(ctx, config.ConnConfig.DialFunc)
	stopped := make(chan struct{})
	go func(config *pgx.ConnConfig) {
		defer close(stopped)
		db.hosts.watch(ctx, config)
	}(config.ConnConfig.Copy())
	db.unwatch = func() { stop(); <-stopped }

	config.BeforeConnect = func(ctx context.Context, conn *pgx.ConnConfig) error {
		life, hangUp := context.WithCancel(context.Background())
		conn.DialFunc = tethered(life, conn.DialFunc)
		conn.AfterConnect = func(_ context.Context, c *pgconn.PgConn) error {
			c.CustomData()[hangUpKey] = hangUp
			return nil
		}
		return db.hosts.direct(ctx, conn)
	}
	config.BeforeClose = func(c *pgx.Conn) {
		time.AfterFunc(hangUpAfter, c.PgConn().CustomData()[hangUpKey].(context.CancelFunc))
	}
	// PostgreSQL reports success for a commit that stopped waiting for its standby,
	// and only warns. The warning's words are translated; its source is not.
	config.ConnConfig.OnNotice = func(c *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Routine == "SyncRepWaitForLSN" {
			c.CustomData()[cutShortKey] = true
		}
	}
}

// cutShort reports whether the commit just made is visible and yet may be on no standby.
func cutShort(conn *pgxpool.Conn) bool {
	data := conn.Conn().PgConn().CustomData()
	defer delete(data, cutShortKey)
	return data[cutShortKey] != nil
}

// vetted keeps requests from reading a database that has gone back, since it may
// have lost a revocation. Going back takes a new connection, or else the probe
// finds out and closes the old ones.
func (db *DB) vetted(first func(context.Context, *pgx.Conn) error) func(context.Context, *pgx.Conn) error {
	return func(ctx context.Context, conn *pgx.Conn) error {
		node := db.node.Load()
		if err := first(ctx, conn); err != nil || node == nil || node.Mark().Database == "" {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
		defer cancel()
		mark := node.Mark() // read first: the database is never behind an earlier mark
		var s stored
		err := conn.QueryRow(ctx, `SELECT cluster, database::text, mark FROM authority`, pgx.QueryExecModeExec).Scan(&s.Cluster, &s.Database, &s.Mark)
		if err == nil {
			err = s.check(node.Roster().Cluster, mark)
		}
		if err != nil && !errors.Is(err, ErrBehind) {
			return fmt.Errorf("%w: %s", ErrUnavailable, err.Error())
		}
		return err
	}
}

// tethered makes connections that are cut when life ends.
func tethered(life context.Context, dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return tether{conn, context.AfterFunc(life, func() { conn.Close() })}, nil
	}
}

type tether struct {
	net.Conn
	release func() bool
}

func (t tether) Close() error {
	t.release()
	return t.Conn.Close()
}
