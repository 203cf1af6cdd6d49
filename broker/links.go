package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/broker/link"
)

const (
	dialTimeout = 10 * time.Second
	// refusedPatience slows a revoked broker, which may call for years.
	refusedPatience = 10
)

// links keeps a link to each main on the roster, and to no other.
type links struct {
	ca       *x509.Certificate
	vitals   *vitals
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
			if heard.After(roster) {
				roster = heard
				if err := l.store.save(rosterKey, roster); err != nil {
					l.log.Error("cannot save the roster; it is relearned after a restart", "error", err)
				}
			}
		}
	}
}

func (l *links) keepOne(ctx context.Context, m link.Main, rosters chan<- link.Roster) {
	pause := link.Redial()
	for logged := ""; ctx.Err() == nil; {
		conn, err := certified(l, m, func(config *tls.Config) (*link.Conn, error) { return dialLink(ctx, m, config) })
		if err == nil {
			l.log.Info("linked", "main", m.Name)
			err = l.serve(ctx, m, conn, rosters)
			logged = ""
			pause.Reset()
		}
		wait := pause.NextBackOff()
		if errors.Is(err, errRefused) {
			wait *= refusedPatience
		}
		if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			l.log.Warn("no link", "main", m.Name, "error", err)
		}
		sleep(ctx, wait)
	}
}

// certified dials m with the machine's newest certificate. It falls back on the
// older, for a main that has yet to learn of the newer.
func certified[T any](l *links, m link.Main, dial func(*tls.Config) (T, error)) (none T, _ error) {
	pairs, refused := l.store.certified()
	for _, pair := range pairs {
		conn, err := dial(tlsTo(m, l.ca, pair))
		if !errors.Is(err, errRefused) {
			return conn, err
		}
		refused = cmp.Or(refused, err)
	}
	return none, refused
}

func (l *links) dialLane(ctx context.Context, m link.Main) (*link.Conn, error) {
	return link.DialLane(ctx, func(ctx context.Context, header http.Header) (link.Upgraded, error) {
		return certified(l, m, func(config *tls.Config) (link.Upgraded, error) {
			return link.Upgrade(ctx, m.Address, config, header, refusal)
		})
	})
}

func dialLink(ctx context.Context, m link.Main, config *tls.Config) (*link.Conn, error) {
	dialer := websocket.Dialer{TLSClientConfig: config, HandshakeTimeout: dialTimeout, Subprotocols: []string{link.Subprotocol}}
	ws, reply, err := dialer.DialContext(ctx, "wss://"+m.Address+link.Path, nil)
	if reply != nil {
		defer reply.Body.Close()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		return nil, refusal(reply)
	} else if err != nil {
		return nil, err
	}
	return link.Client(ws)
}

// serve returns why the link ended.
func (l *links) serve(ctx context.Context, m link.Main, conn *link.Conn, rosters chan<- link.Roster) error {
	group, ctx := errgroup.WithContext(ctx)
	lane := func(ctx context.Context) (*link.Conn, error) { return l.dialLane(ctx, m) }
	group.Go(func() error { return conn.Serve(ctx, l.obey, link.WithLane(lane, l.obey, l.handlers)...) })
	group.Go(func() error { return link.KeepReporting(ctx, conn, l.vitals.read) })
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

var errRefused = errors.New("refused")

func refusal(reply *http.Response) error {
	var problem struct{ Detail string }
	_ = json.NewDecoder(io.LimitReader(reply.Body, 1024)).Decode(&problem)
	return fmt.Errorf("%w with %s: %s", errRefused, reply.Status, problem.Detail)
}
