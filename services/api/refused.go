package api

import (
	"cmp"
	"net/http"

	"github.com/regent/regent/authority"
)

// audit reports a caller who was turned away, and a change that was declined.
// Nothing is taken from the request's text, which may hold a secret.
func (x *exchange) audit(problem *Problem) {
	refusal := map[int]string{
		http.StatusUnauthorized:    "unauthorised",
		http.StatusForbidden:       "forbidden",
		http.StatusTooManyRequests: "throttled",
	}[problem.Status]
	// A member's 421 and an outage's 503 only postpone a change.
	if refusal == "" && x.route.Mutates() && problem.Status < http.StatusInternalServerError && problem.Status != http.StatusMisdirectedRequest {
		refusal = cmp.Or(map[int]string{http.StatusNotFound: "not found", http.StatusConflict: "conflict"}[problem.Status], "invalid")
	}
	if refusal == "" || x.Refused == nil {
		return
	}
	change := cmp.Or(x.change, &Change{Call: x.call})
	entry := change.Entry(cmp.Or(x.route.Action, x.route.Pattern))
	entry.Address = ClientAddress(x.r)
	x.Refused(authority.Attempt{Entry: entry, Refusal: refusal}, x.call.Caller.ID == "")
}
