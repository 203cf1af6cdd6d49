package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// laneIdle is how long an unused lane is kept.
const laneIdle = time.Minute

// openLane asks a broker to dial a lane, and lasts as long as that lane.
var openLane = Query[struct{}, struct{}]{"lane"}

// bulkLane is a main's hold on a link's second connection.
type bulkLane struct {
	joined chan *Conn
	turn   chan struct{} // guards what follows, and can be given up on
	conn   *Conn
	used   bool // since the last look
}

// Bulk returns the connection on which a main opens whatever may be large. It is
// a second one, so that no buffer on the way holds bulk data ahead of a command
// or a keystroke. It is dialled on demand, and closes when idle or with c.
func (c *Conn) Bulk(ctx context.Context) (_ *Conn, err error) {
	select {
	case c.bulk.turn <- struct{}{}:
		defer func() { <-c.bulk.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.bulk.conn == nil || c.bulk.conn.session.IsClosed() {
		if c.bulk.conn, err = c.requestLane(ctx); err != nil {
			return nil, fmt.Errorf("open a second connection: %w", err)
		}
	}
	c.bulk.used = true
	return c.bulk.conn, c.bulk.conn.Room()
}

func (c *Conn) requestLane(ctx context.Context) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	if _, err := openLane.Call(ctx, c, struct{}{}); err != nil {
		return nil, err
	}
	for {
		select {
		case lane := <-c.bulk.joined:
			if !lane.session.IsClosed() { // else it came too late for an earlier request
				return lane, nil
			}
		case <-c.session.CloseChan():
			return nil, errors.New("the link has ended")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Join gives c the lane that its broker has dialled, and returns once that is closed.
func (c *Conn) Join(lane *Conn) {
	defer lane.Close()
	_ = lane.session.GoAway() // only the main opens streams here
	offer, look := c.bulk.joined, time.NewTicker(laneIdle)
	defer look.Stop()
	for {
		select {
		case offer <- lane:
			offer = nil
		case <-look.C:
			c.closeIfIdle(lane)
		case <-lane.session.CloseChan():
			return
		case <-c.session.CloseChan():
			return
		}
	}
}

func (c *Conn) closeIfIdle(lane *Conn) {
	c.bulk.turn <- struct{}{}
	defer func() { <-c.bulk.turn }()
	if c.bulk.conn == lane && c.bulk.used {
		c.bulk.used = false
	} else if lane.session.NumStreams() == 0 {
		lane.Close()
	}
}

// WithLane adds to a broker's handlers the one that dials a lane and serves the
// others there too.
func WithLane(dial func(context.Context) (*Conn, error), obey Obey, handlers []Handler) []Handler {
	return append(slices.Clip(handlers), openLane.Stream(func(ctx context.Context, _ struct{}, main *Stream) error {
		lane, err := dial(ctx)
		if err != nil {
			return err
		}
		_ = main.Send(struct{}{}) // if it has given up, the lane waits for its next request
		return lane.Serve(ctx, obey, handlers...)
	}))
}
