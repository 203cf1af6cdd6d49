package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/regent/regent/authority"
)

// failoverHold is how long a mutation waits for a leader before it is refused.
// Most failovers end sooner, and then the caller sees no error at all.
const failoverHold = 500 * time.Millisecond

// exchange is one request and its reply.
type exchange struct {
	*Server
	route  *Route
	w      http.ResponseWriter
	r      *http.Request
	call   Call
	body   []byte
	change *Change // once a mutation has begun
}

// admit serves a caller whom the route permits, for as long as it does. A change
// whose transaction has begun is seen through.
func (x *exchange) admit(guard Guard) (err error) {
	if guard != nil {
		if x.call.Caller, err = guard(x.r); err != nil {
			return err
		}
	}
	if err := x.route.permits(x.call.Caller); err != nil {
		return err
	}
	if x.call.Caller.Credential == "" {
		return x.route.serve(x)
	}
	ctx, stop := x.Watch(x.r.Context(), x.call.Caller)
	defer stop()
	unwatched := x.r
	x.r = x.r.WithContext(ctx)
	err = x.route.serve(x)
	x.r = unwatched
	if revoked, ok := errors.AsType[*Problem](context.Cause(ctx)); ok && err != nil && x.change == nil {
		return revoked
	}
	return err
}

func (x *exchange) awaitTerm() (*authority.Term, error) {
	ctx, cancel := context.WithTimeout(x.r.Context(), failoverHold)
	defer cancel()
	return x.Keeper.Term(ctx)
}

func (x *exchange) reply(body []byte) {
	send(x.w, cmp.Or(x.route.Status, http.StatusOK), "application/json", body)
}

func (x *exchange) refuse(err error) (status int) {
	problem := explain(err)
	if problem == nil {
		if x.r.Context().Err() == nil {
			x.Log.Error("a request failed", "route", x.route.Pattern, "error", err)
		}
		problem = Errorf(http.StatusInternalServerError, "the request failed; the main's log says why")
	}
	x.audit(problem)
	problem.ServeHTTP(x.w, x.r)
	return problem.Status
}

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
	x.Refused(authority.Attempt{Entry: entry, Refusal: refusal}, x.call.Caller.ID == "")
}
