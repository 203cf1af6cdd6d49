package authority

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// piecePages is how much of a table one COPY reads: 8 MB.
	piecePages = 1024
	// rowBlock is how much a connection gathers before it takes its turn to write.
	rowBlock = 256 << 10

	// These stand before and after the rows in PostgreSQL's binary COPY format.
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

// Copy writes a table in PostgreSQL's binary COPY format, and counts its rows. One
// server process formats rows more slowly than they can be compressed, so a second
// helps with a large table, and the rows come in no order.
func (s *Snapshot) Copy(ctx context.Context, table Table, w io.Writer) (int64, error) {
	c := &tableCopy{table: table, w: w}
	if err := c.run(ctx, s.tx); err != nil {
		return 0, fmt.Errorf("copy table %s: %w", table.Name, err)
	}
	return c.rows.Load(), nil
}

// tableCopy hands out a table's pages in pieces, and joins their rows.
type tableCopy struct {
	table      Table
	pages      int64
	next, rows atomic.Int64

	mu sync.Mutex
	w  io.Writer
}

func (c *tableCopy) run(ctx context.Context, tx *Tx) error {
	tx.Queue(c.lockSQL()) // so that no VACUUM FULL moves rows from one piece to another
	shape, err := One[struct {
		Pages    int64
		Snapshot string
	}](ctx, tx, `SELECT pg_relation_size(to_regclass($1)) / current_setting('block_size')::int AS pages, quote_literal(pg_export_snapshot()) AS snapshot`, quote(c.table.Name))
	if err != nil {
		return err
	}
	c.pages = shape.Pages
	if err := c.write([]byte(copyHeader)); err != nil {
		return err
	}
	copying, ctx := errgroup.WithContext(ctx)
	wanted, unwanted := context.WithCancel(ctx)
	copying.Go(func() error {
		defer unwanted()
		return c.pieces(ctx, tx)
	})
	if c.pages > piecePages {
		copying.Go(func() error {
			// A second that cannot have a connection or the lock takes no piece. Waiting
			// for the lock could be waiting for one who waits for the first.
			second := tx.db.reading()
			defer second.close(ctx)
			if second.script(wanted, `SET TRANSACTION SNAPSHOT `+shape.Snapshot+`;`+patientSQL+`;`+c.lockSQL()+` NOWAIT`) != nil {
				return nil
			}
			return c.pieces(ctx, second)
		})
	}
	if err := copying.Wait(); err != nil {
		return err
	}
	return c.write([]byte(copyTrailer))
}

func (c *tableCopy) lockSQL() string {
	return `LOCK TABLE ` + quote(c.table.Name) + ` IN ACCESS SHARE MODE`
}

// pieces copies until none is left.
func (c *tableCopy) pieces(ctx context.Context, tx *Tx) error {
	block := rowGatherer{write: c.write}
	for end := c.next.Add(piecePages); end-piecePages < c.pages; end = c.next.Add(piecePages) {
		tag, err := tx.conn.Conn().PgConn().CopyTo(ctx, &block, fmt.Sprintf(`COPY (SELECT %s FROM ONLY %s WHERE ctid >= '(%d,0)' AND ctid < '(%d,0)') TO STDOUT (FORMAT binary)`,
			c.table.columnList(), quote(c.table.Name), end-piecePages, end))
		if err == nil {
			err = block.end()
		}
		if err != nil {
			return err
		}
		c.rows.Add(tag.RowsAffected())
	}
	return nil
}

func (c *tableCopy) write(p []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.w.Write(p)
	return err
}

// rowGatherer passes on whole rows of one COPY after another, without their headers
// and trailers. PostgreSQL sends a message for each row, and pgx writes each by itself.
type rowGatherer struct {
	write func([]byte) error
	held  []byte
	begun bool
}

var errCopyFormat = errors.New("the server's binary COPY format is not the one that this regent knows")

func (g *rowGatherer) Write(message []byte) (n int, err error) {
	row := message
	if !g.begun {
		if row, g.begun = bytes.CutPrefix(message, []byte(copyHeader)); !g.begun {
			return 0, errCopyFormat
		}
	}
	if len(g.held) >= rowBlock { // before the append, which may be of the trailer
		err = g.write(g.held)
		g.held = g.held[:0]
	}
	g.held = append(g.held, row...)
	return len(message), err
}

func (g *rowGatherer) end() error {
	rows, ended := bytes.CutSuffix(g.held, []byte(copyTrailer))
	if g.held, g.begun = g.held[:0], false; !ended {
		return errCopyFormat
	}
	return g.write(rows)
}
