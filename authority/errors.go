package authority

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	// ErrFenced refuses a write because its term is over. Nothing changed.
	ErrFenced = errors.New("this main's term is over")
	// ErrUnavailable means that the database did not do the work. Nothing changed.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrUnknown means that a write may or may not have committed.
	ErrUnknown = errors.New("the database did not confirm the commit, so the outcome is unknown")
	// ErrForeign refuses a database that is not this cluster's.
	ErrForeign = errors.New("the database is not this cluster's")
	// ErrBehind refuses a database that has lost commits.
	ErrBehind = errors.New("the database is behind what the cluster has recorded, so it has lost commits; point the mains at the copy that has them, or see what `regent cluster accept-loss` would do")
)

// SQLSTATEs. The first two are raised by the fence.
const (
	codeFenced   = "RG001"
	codeBehind   = "RG002"
	codeReadOnly = "25006"
)

// classify wraps an error from pgx in the one above that it amounts to, if any.
func (db *DB) classify(err error) error {
	pgErr, fromServer := errors.AsType[*pgconn.PgError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	switch {
	case connecting, errors.Is(err, errNoPrimary), !fromServer && lostConnection(err):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	case !fromServer:
		return err
	case pgErr.Code == codeFenced:
		return fmt.Errorf("%w: %s", ErrFenced, pgErr.Message)
	case pgErr.Code == codeBehind:
		return ErrBehind
	case pgErr.Code == codeReadOnly:
		db.reset() // the primary has moved, and pooled connections have not
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	// Connection trouble, deadlock, lack of resources, shutdown, I/O failure.
	for _, class := range []string{"08", "40", "53", "57", "58"} {
		if strings.HasPrefix(pgErr.Code, class) {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	return err
}

func lostConnection(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.Timeout(err) || pgconn.SafeToRetry(err) || errors.Is(err, context.Canceled) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}
