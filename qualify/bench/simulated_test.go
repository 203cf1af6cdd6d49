package bench

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
)

// simulatedBroker answers a leader as a broker does. Its sessions start at once
// and never end, and its spool is in memory.
type simulatedBroker struct {
	spooled cluster.Signal

	mu         sync.Mutex
	highest    link.Authority
	followed   uint64 // the epoch
	followedAt time.Time
	launched   map[string]bool
	spool      []link.Event
}

func (s *simulatedBroker) obey(a link.Authority) (context.Context, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !a.Supersedes(s.highest) {
		return nil, &link.RemoteError{Stale: true, Message: "stale"}
	}
	s.highest = a
	return context.Background(), nil
}

func (s *simulatedBroker) launch(_ context.Context, session link.Session) (struct{}, error) {
	defer s.spooled.Notify()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.launched[session.ID] {
		s.launched[session.ID] = true
		status := link.Status{Attempt: session.Attempt, State: link.Running, StartedAt: new(time.Now())}
		s.spool = append(s.spool, link.Event{Offset: link.Offset(len(s.spool) + 1), Session: session.ID, Status: status})
	}
	return struct{}{}, nil
}

func (s *simulatedBroker) follow(ctx context.Context, record link.Following, leader *link.Stream) error {
	s.mu.Lock()
	s.followed, s.followedAt = s.highest.Epoch, time.Now()
	s.mu.Unlock()
	for committed := record.Committed; ; {
		spooled := s.spooled.Changed()
		s.mu.Lock()
		events := slices.Clone(s.spool[committed:])
		s.mu.Unlock()
		if len(events) == 0 {
			select {
			case <-spooled:
				continue
			case <-ctx.Done():
				return nil
			}
		}
		if err := leader.Send(events); err != nil {
			return err
		}
		if err := leader.Receive(&committed); err != nil {
			return err
		}
	}
}
