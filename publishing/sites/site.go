package sites

import (
	"fmt"
	"strings"
	"time"

	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/publishing/edge"
	"github.com/regent/regent/services/api"
)

// State is the step that a site has reached.
type State string

// The states of a site.
const (
	Requested    State = "requested"
	Denied       State = "denied"
	DNS          State = "dns"
	Certificate  State = "certificate"
	Route        State = "route"
	Probe        State = "probe"
	Live         State = "live" // an HTTPS probe has passed
	Unpublishing State = "unpublishing"
)

// Target is where a hostname leads, and for whom.
type Target struct {
	edge.Target
	Machine api.Name `json:"machine,omitempty"`
	// OwnCertificate names the site in a certificate, in place of a wildcard.
	OwnCertificate bool `json:"own_certificate,omitempty,omitzero"`
}

// Place says where the target is.
func (t Target) Place() string {
	if t.FrontDoor {
		return "the dashboard and API"
	}
	return fmt.Sprintf("%s:%d", t.Machine, t.Port)
}

// Audience says who can reach it.
func (t Target) Audience() string {
	if t.Public {
		return "anyone"
	}
	who := []string{"loopback"}
	for _, network := range t.Allow {
		who = append(who, network.String())
	}
	return strings.Join(who, ", ") + " only"
}

func (t Target) String() string {
	text := t.Place() + ", for " + t.Audience()
	if t.OwnCertificate {
		text += " (named in public certificate logs)"
	}
	return text
}

// Site is a hostname routed to a port on a machine. Its own Target is the one
// that is wanted, or else requested.
type Site struct {
	Hostname record.Name `json:"hostname"`
	URL      string      `json:"url"`
	Target
	State       State      `json:"state" jsonschema:"enum=requested,enum=denied,enum=dns,enum=certificate,enum=route,enum=probe,enum=live,enum=unpublishing"`
	Problem     string     `json:"problem,omitempty"`
	NextAttempt *time.Time `json:"next_attempt,omitempty"`
	Serving     *Target    `json:"serving,omitempty"`
	Requested   *Target    `json:"requested,omitempty"`
	Before      *Target    `json:"before,omitempty"` // only in the reply to a change
	ProbedAt    *time.Time `json:"probed_at,omitempty"`
	CreatedAt   time.Time  `json:"created_at"`
	Addresses   []string   `json:"addresses"` // of the edges that DNS lists
}

// row is a site as it is stored.
type row struct {
	Hostname, Zone             record.Name
	PersonID, Revision         string
	CreatedAt                  time.Time
	Requested, Wanted, Serving *Target
	RequestedBy                *string
	Recorded                   bool
	State                      State
	Problem                    string
	Attempts                   int
	NextAttempt, ProbedAt      *time.Time
}

// certificateNames returns those of the certificate that a target needs. A
// wildcard covers one label, so a deeper site gets its parent's.
func (r row) certificateNames(t *Target) []record.Name {
	switch parent := r.Hostname.Zones()[1]; {
	case t.OwnCertificate:
		return []record.Name{r.Hostname}
	case r.Hostname == r.Zone || parent == r.Zone:
		return []record.Name{"*." + r.Zone, r.Zone}
	default:
		return []record.Name{"*." + parent}
	}
}

func (r *row) reach(state State, problem string, next *time.Time) {
	r.State, r.Problem, r.NextAttempt = state, problem, next
}
