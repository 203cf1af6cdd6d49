package sites

import (
	"context"
	"encoding/hex"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/publishing/edge"
	"github.com/regent/regent/publishing/frontdoor"
)

// linkGrace is how long after its start a main waits for a broker to link,
// rather than call its machine offline.
const linkGrace = 5 * time.Second

// Listening is this main's edge. With no Listeners, it has none.
type Listening struct {
	Listeners []net.Listener
	Listen    string   // HOST:PORT, as other mains reach the first
	Addresses []string // IP:PORT, as visitors do
	Proxies   frontdoor.Proxies
}

func (s *Service) startEdge() {
	node, graceEnds := s.config.Node, time.Now().Add(linkGrace)
	s.edge = edge.New(edge.Config{
		Dial: func(ctx context.Context, machineID string, port int) (net.Conn, error) {
			return s.dial(ctx, machineID, port, graceEnds)
		},
		FrontDoor: frontdoor.Inside(node), Proxies: s.config.Edge.Proxies, Log: s.config.Log,
		ProbeKey: hex.EncodeToString(node.Keys().Stamp("edge probe")),
	})
	s.mirror = &mirror{node: node, store: s.config.Store, edge: s.edge, log: s.config.Log}
	s.mirror.upcoming.Store(new(make(chan struct{})))
	if err := s.mirror.recall(); err != nil {
		s.config.Log.Error("cannot read the saved routes; sites are served once the database answers", "error", err)
	}
	for _, topic := range []string{topicLook, topicCatchUp} {
		node.Answer(topic, func() any { return s.report(topic) })
	}
}

func (s *Service) report(topic string) report {
	if len(s.config.Edge.Listeners) == 0 {
		return report{}
	} else if topic == topicCatchUp {
		s.mirror.catchUp()
	}
	return report{s.config.Edge.Listen, s.config.Edge.Addresses, s.mirror.version.Load()}
}

// Serve runs this main's edge, if it has one, until ctx ends.
func (s *Service) Serve(ctx context.Context) {
	if len(s.config.Edge.Listeners) == 0 {
		return
	}
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { s.mirror.follow(ctx) })
	s.edge.Serve(ctx, s.config.Edge.Listeners...)
}

func (s *Service) dial(ctx context.Context, machineID string, port int, graceEnds time.Time) (net.Conn, error) {
	waiting, cancel := context.WithDeadline(ctx, graceEnds)
	defer cancel()
	l := s.config.Links.Await(waiting, machineID)
	if l == nil {
		return nil, edge.ErrOffline
	}
	conn, err := l.Conn.DialPort(ctx, port)
	if _, refused := errors.AsType[link.Refusal](err); err != nil && !refused { // its link is dying
		return nil, edge.ErrOffline
	}
	return conn, err
}
