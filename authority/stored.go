package authority

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/regent/regent/cluster"
)

const (
	// inspectTimeout is how long a silent database can pass for a healthy one.
	inspectTimeout = 3 * time.Second
	startTries     = 5
)

// stored is the authority table's one row. It is zero in an unclaimed database.
type stored struct {
	Cluster       string
	Database      string
	Mark          uint64
	Accepted      uint64
	SchemaVersion int
}

// readStored finds out whose database this is, and changes nothing.
func readStored(ctx context.Context, tx *Tx) (stored, error) {
	found, err := One[struct{ ReadOnly, Claimed, Occupied, Outdated bool }](ctx, tx, `SELECT
		current_setting('server_version_num')::int < 140000 AS outdated,
		current_setting('transaction_read_only')::boolean AS read_only,
		to_regproc('regent_fence') IS NOT NULL AS claimed,
		EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE n.nspname = current_schema() AND c.relkind IN ('r', 'p')) AS occupied`)
	switch {
	case err != nil:
		return stored{}, err
	case found.Outdated: // it would read a whole table for each piece that a backup copies
		return stored{}, errors.New("the database server is too old; use PostgreSQL 14 or later")
	case found.ReadOnly:
		return stored{}, fmt.Errorf("%w: it is read-only", ErrUnavailable)
	case found.Claimed:
		return One[stored](ctx, tx, `SELECT cluster, database::text, mark, accepted, schema_version FROM authority`)
	case found.Occupied:
		return stored{}, fmt.Errorf("%w: it holds another program's tables; correct the URL, or give a new cluster an empty database", ErrForeign)
	}
	return stored{}, nil
}

// check says why a cluster that has recorded mark must not use this database.
func (s stored) check(clusterID string, mark cluster.Mark) error {
	const remedy = "point --database-url at the database that the cluster has been using, or if that is lost, `regent restore` a backup"
	switch {
	case s.Cluster != "" && clusterID == "":
		return fmt.Errorf("%w: it belongs to another cluster (%s); to add a main to that one use --join, and for a new cluster use an empty database", ErrForeign, s.Cluster)
	case s.Cluster != "" && s.Cluster != clusterID:
		return fmt.Errorf("%w: it belongs to another cluster (%s); %s", ErrForeign, s.Cluster, remedy)
	case mark.Database != "" && s.Cluster == "":
		return fmt.Errorf("%w: it is empty; %s", ErrForeign, remedy)
	case mark.Database != "" && s.Database != mark.Database:
		return fmt.Errorf("%w: it was set up separately; %s", ErrForeign, remedy)
	case s.Mark < mark.Count:
		return ErrBehind
	}
	return nil
}

func (db *DB) inspect(ctx context.Context) (s stored, err error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	err = db.transact(ctx, db.control, func(ctx context.Context, tx *Tx) (err error) {
		s, err = readStored(ctx, tx)
		return err
	})
	if errors.Is(err, ErrUnavailable) {
		db.reset() // so that no request draws a dead connection once it is back
	}
	return s, err
}

// inspectPatiently is for a main that starts beside a database that is slow to
// let it in, as when both have just booted.
func (db *DB) inspectPatiently(ctx context.Context) (s stored, err error) {
	for range startTries {
		if s, err = db.inspect(ctx); !errors.Is(err, context.DeadlineExceeded) && !pgconn.Timeout(err) || ctx.Err() != nil {
			break
		}
	}
	return s, err
}

// Owner returns the ID of the cluster that has claimed the database, if any has.
func (db *DB) Owner(ctx context.Context) (string, error) {
	s, err := db.inspectPatiently(ctx)
	return s.Cluster, err
}

// Check says why the given cluster must not use the database. An empty ID
// stands for a cluster that is about to be founded.
func (db *DB) Check(ctx context.Context, clusterID string) error {
	s, err := db.inspectPatiently(ctx)
	if err != nil {
		return err
	}
	return s.check(clusterID, cluster.Mark{})
}
