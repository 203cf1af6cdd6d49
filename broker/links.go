package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/gorilla/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/broker/link"
)

const (
	dialTimeout = 10 * time.Second
	// A main that is back can be elected at any moment, so it is not left
	// waiting long. The jitter spreads a fleet's handshakes.
	firstRedial = 50 * time.Millisecond
	maxRedial   = time.Second
)

// links keeps a link to each main on the roster, and to no other.
type links struct {
	identity identity
	store    *store
	log      *slog.Logger
	obey     link.Obey
	handlers []link.Handler
}

func (l *links) keep(ctx context.Context) error {
	roster, err := load[link.Roster](l.store, rosterKey)
	if err != nil {
		return err
	}
	var dialing sync.WaitGroup
	defer dialing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rosters := make(chan link.Roster)
	hangUps := map[link.Main]context.CancelFunc{}
	for {
		for m, hangUp := range hangUps {
			if !slices.Contains(roster.Mains, m) {
				hangUp()
				delete(hangUps, m)
			}
		}
		for _, m := range roster.Mains {
			if hangUps[m] == nil {
				ctx, hangUp := context.WithCancel(ctx)
				hangUps[m] = hangUp
				dialing.Go(func() { l.keepOne(ctx, m, rosters) })
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case heard := <-rosters:
			if heard.Version > roster.Version {
				roster = heard
				if err := l.store.save(rosterKey, roster); err != nil {
					l.log.Error("cannot save the roster; it is relearned after a restart", "error", err)
				}
			}
		}
	}
}

func (l *links) keepOne(ctx context.Context, m link.Main, rosters chan<- link.Roster) {
	pause := &backoff.ExponentialBackOff{InitialInterval: firstRedial, Multiplier: 1.5, RandomizationFactor: 0.5, MaxInterval: maxRedial}
	for logged := ""; ctx.Err() == nil; {
		conn, err := l.dial(ctx, m, false)
		if err == nil {
			l.log.Info("linked", "main", m.Name)
			err = l.serve(ctx, m, conn, rosters)
			logged = ""
			pause.Reset()
		}
		if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			l.log.Warn("no link", "main", m.Name, "error", err)
		}
		select {
		case <-time.After(pause.NextBackOff()):
		case <-ctx.Done():
		}
	}
}

func (l *links) dial(ctx context.Context, m link.Main, lane bool) (*link.Conn, error) {
	dialer := websocket.Dialer{TLSClientConfig: l.identity.tlsTo(m), HandshakeTimeout: dialTimeout, Subprotocols: []string{link.Subprotocol}}
	url := "wss://" + m.Address + link.Path
	if lane {
		url, dialer.WriteBufferSize = url+"?"+link.LaneParam, link.LaneBuffer
	}
	ws, reply, err := dialer.DialContext(ctx, url, nil)
	if reply != nil {
		defer reply.Body.Close()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		var problem struct{ Detail string }
		_ = json.NewDecoder(io.LimitReader(reply.Body, 1024)).Decode(&problem)
		return nil, fmt.Errorf("refused with %s: %s", reply.Status, problem.Detail)
	} else if err != nil {
		return nil, err
	}
	return link.Client(ws)
}

// serve returns why the link ended.
func (l *links) serve(ctx context.Context, m link.Main, conn *link.Conn, rosters chan<- link.Roster) error {
	group, ctx := errgroup.WithContext(ctx)
	lane := func(ctx context.Context) (*link.Conn, error) { return l.dial(ctx, m, true) }
	group.Go(func() error { return conn.Serve(ctx, l.obey, link.WithLane(lane, l.obey, l.handlers)...) })
	group.Go(func() error {
		stream, err := link.WatchRoster.Open(ctx, conn, struct{}{})
		if err != nil {
			return err
		}
		defer stream.Close()
		for {
			var roster link.Roster
			if err := stream.Receive(&roster); err != nil {
				return err
			}
			select {
			case rosters <- roster:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}
