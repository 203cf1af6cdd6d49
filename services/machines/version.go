package machines

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/gorilla/websocket"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
)

// negotiate refuses a broker that offers no version of the link that this main
// speaks. Both ends log why, and the machine shows it until it links.
func (s *Service) negotiate(r *http.Request, machine api.Caller) error {
	offered := websocket.Subprotocols(r)
	if slices.Contains(offered, link.Subprotocol) {
		s.mismatches.Delete(machine.ID)
		return nil
	}
	ours, theirs := linkVersion(link.Subprotocol), 0
	for _, name := range offered {
		theirs = max(theirs, linkVersion(name))
	}
	older := "the broker"
	if theirs > ours {
		older = "the main"
	}
	why := fmt.Sprintf("the broker speaks link protocol %d, and main %s speaks %d; upgrade %s", theirs, s.node.Self().Name, ours, older)
	if before, _ := s.mismatches.Swap(machine.ID, why); before != why {
		s.log.Warn("cannot link", "to", machine.Name, "why", why)
	}
	return api.Errorf(http.StatusUpgradeRequired, "%s", why)
}

// linkVersion is 0 for a name that has none.
func linkVersion(subprotocol string) int {
	_, number, _ := strings.Cut(subprotocol, ".")
	version, _ := strconv.Atoi(number)
	return version
}
