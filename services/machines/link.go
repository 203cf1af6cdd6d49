package machines

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

const unknownKey = "this machine is revoked, or its key was replaced; enrol it again in an empty data folder, or if the database has gone back, see `regent broker repoint --help`"

// Machine is the guard for api.Machine.
func (s *Service) Machine(r *http.Request) (api.Caller, error) {
	keyID, isMachine := cluster.Holder(r.TLS, cluster.RoleMachine)
	if !isMachine {
		return api.Caller{}, api.Unauthorized("this needs an enrolled machine's certificate")
	}
	m, found, err := s.roll.find(r.Context(), keyID)
	if !found {
		return api.Caller{}, cmp.Or[error](err, api.Unauthorized(unknownKey))
	}
	s.renew.Ring() // a renewal may be waiting to be shown this key
	return api.Caller{ID: m.ID, Name: "machine " + m.Name}, nil
}

func self(context.Context, *api.Call, api.None) (api.None, error) { return api.None{}, nil }

func (s *Service) link(w http.ResponseWriter, r *http.Request, c *api.Call) error {
	switch r.Header.Get("Upgrade") {
	case link.LaneProtocol:
		s.lane(w, c)
		return nil
	case link.ExpressProtocol:
		if l := s.links.Get(c.Caller.ID); l == nil || l.Conn.AcceptExpress(w, r) != nil {
			w.WriteHeader(http.StatusServiceUnavailable) // the download stays in its lane
		}
		return nil
	}
	if err := s.negotiate(r, c.Caller); err != nil {
		return err
	}
	ws, err := (&websocket.Upgrader{Subprotocols: []string{link.Subprotocol}}).Upgrade(w, r, nil)
	if err != nil {
		return nil // Upgrade has replied
	}
	conn, err := link.Server(ws)
	if err != nil {
		return nil // there is no one left to tell
	}
	ctx, cut := context.WithCancel(s.node.Context())
	defer cut()
	l := &Link{Conn: conn, Machine: c.Caller, ctx: ctx, cut: cut}
	s.links.add(l)
	defer s.links.drop(l)
	if s.roll.revoked(l.Machine.ID) { // since the guard looked, and too soon for the roll to find this link
		cut()
	}
	s.renew.Ring()
	_ = conn.Serve(ctx, nil, link.WatchRoster.Stream(s.sendRosters), link.Report.Stream(l.hear)) // links come and go
	return nil
}

func (s *Service) lane(w http.ResponseWriter, c *api.Call) {
	lane, err := link.AcceptLane(w)
	if err != nil {
		return // there is no one left to tell
	}
	defer lane.Close()
	if l := s.links.Get(c.Caller.ID); l != nil {
		l.Conn.Join(lane)
	}
}

// hear keeps a machine's vitals in memory only.
func (l *Link) hear(_ context.Context, r link.Reading, broker *link.Stream) error {
	for {
		if err := api.Validate(r); err != nil {
			return err
		}
		if !r.Time.IsZero() {
			l.ahead.Store(new(cluster.Milliseconds(time.Until(r.Time))))
		}
		l.delay.Store(new(cluster.Milliseconds(time.Duration(r.Delay))))
		l.vitals.Store(new(r.Vitals))
		if err := broker.Receive(&r); err != nil {
			return err
		}
	}
}

func (s *Service) sendRosters(ctx context.Context, _ struct{}, broker *link.Stream) error {
	for {
		changed := s.node.RosterChanged()
		if err := broker.Send(linkRoster(s.node.Roster())); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func linkRoster(roster cluster.Roster) link.Roster {
	out := link.Roster{Generation: roster.Generation.Counter, Version: roster.Version}
	for _, m := range roster.Mains {
		out.Mains = append(out.Mains, link.Main(m))
	}
	return out
}

// AuthorityOf returns what a term shows to brokers. Taking the term keeps a
// member from sending a command.
func AuthorityOf(term *authority.Term) link.Authority {
	a := term.Authority()
	return link.Authority{Generation: a.Generation.Counter, GenerationID: a.Generation.ID, Epoch: uint64(a.Epoch)}
}
