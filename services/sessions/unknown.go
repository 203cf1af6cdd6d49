package sessions

import (
	"time"

	"github.com/regent/regent/broker/link"
)

// Unknown is how a session that may be running is shown while its machine
// cannot be reached. It is never stored, so nothing can act on it.
const Unknown link.State = "unknown"

// redialTime is how long brokers get to find a main that has just started.
const redialTime = 5 * time.Second

func (s *Service) unreachable(machineID string) bool {
	return s.Links.Get(machineID) == nil && time.Since(s.Since) > redialTime
}

func (s *Service) shown(session Session) Session {
	if session.Away && s.unreachable(session.MachineID) {
		session.State = Unknown
	}
	session.Coding = session.agentShown()
	return session
}
