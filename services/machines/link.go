package machines

import (
	"context"
	"net/http"
	"slices"

	"github.com/gorilla/websocket"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// Machine is the guard for api.Machine.
func (s *Service) Machine(r *http.Request) (api.Caller, error) {
	refusal := api.Unauthorized("this needs an enrolled machine's certificate")
	keyID, isMachine := cluster.Holder(r.TLS, cluster.RoleMachine)
	if !isMachine {
		return api.Caller{}, refusal
	}
	caller, err := authority.One[api.Caller](r.Context(), s.DB, `SELECT id, 'machine ' || name AS name FROM machines WHERE key_id = $1`, keyID)
	return caller, api.IfMissing(err, refusal)
}

func (s *Service) link(w http.ResponseWriter, r *http.Request, c *api.Call) error {
	if !slices.Contains(websocket.Subprotocols(r), link.Subprotocol) {
		return api.Errorf(http.StatusUpgradeRequired, "this main speaks %s; upgrade the older end", link.Subprotocol)
	}
	ws, err := (&websocket.Upgrader{Subprotocols: []string{link.Subprotocol}}).Upgrade(w, r, nil)
	if err != nil {
		return nil // Upgrade has replied
	}
	conn, err := link.Server(ws)
	if err != nil {
		return nil // there is no one left to tell
	}
	if r.URL.Query().Has(link.LaneParam) {
		defer conn.Close()
		if l := s.Links.Get(c.Caller.ID); l != nil {
			l.Conn.Join(conn)
		}
		return nil
	}
	ctx, cut := context.WithCancel(s.Node.Context())
	defer cut()
	l := &Link{Conn: conn, Machine: c.Caller, ctx: ctx}
	s.Links.add(l)
	defer s.Links.drop(l)
	_ = conn.Serve(ctx, nil, link.WatchRoster.Stream(s.sendRosters)) // links come and go
	return nil
}

func (s *Service) sendRosters(ctx context.Context, _ struct{}, broker *link.Stream) error {
	for {
		changed := s.Node.RosterChanged()
		if err := broker.Send(linkRoster(s.Node.Roster())); err != nil {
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
	out := link.Roster{Version: roster.Version}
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
