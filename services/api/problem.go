package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

// Problem is an error for the caller to read, as an RFC 9457 document.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Leader is the URL to send a refused mutation to.
	Leader string `json:"leader,omitempty"`
	// Unknown says that the mutation may have taken effect.
	Unknown bool `json:"outcome_unknown,omitempty,omitzero"`
	// Verify says that the request will pass after a fresh verification.
	Verify bool `json:"verification_needed,omitempty,omitzero"`

	hidden bool
}

func (p *Problem) Error() string { return p.Detail }

// Errorf returns a problem with the given status.
func Errorf(status int, format string, args ...any) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Invalid refuses input that could never be right.
func Invalid(format string, args ...any) *Problem {
	return Errorf(http.StatusUnprocessableEntity, format, args...)
}

// NotFound says that what the path names does not exist.
func NotFound(format string, args ...any) *Problem {
	return Errorf(http.StatusNotFound, format, args...)
}

// Conflict refuses a request that the present state does not allow.
func Conflict(format string, args ...any) *Problem {
	return Errorf(http.StatusConflict, format, args...)
}

// Unauthorized refuses a caller who has not shown a valid credential.
func Unauthorized(format string, args ...any) *Problem {
	return Errorf(http.StatusUnauthorized, format, args...)
}

// IfMissing returns problem if err says that no row matched, and else err.
func IfMissing(err error, problem *Problem) error {
	if errors.Is(err, authority.ErrNoRows) {
		return problem
	}
	return err
}

// ServeHTTP sends the problem as a reply.
func (p *Problem) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	switch p.Status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	body, _ := encode(p) // strings and numbers always encode
	send(w, p.Status, "application/problem+json", body)
}

// explain returns what the caller may be told of err, or nil if it is a fault.
func explain(err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	if refusal, ok := errors.AsType[cluster.Refusal](err); ok {
		return Conflict("%s", refusal)
	}
	if member, ok := errors.AsType[*authority.MemberError](err); ok {
		problem := Errorf(http.StatusMisdirectedRequest, "%s", member)
		problem.Leader = member.Leader.URL()
		return problem
	}
	if errors.Is(err, authority.ErrUnknown) {
		problem := Errorf(http.StatusServiceUnavailable, "%s; repeat the request with the same Idempotency-Key to settle it", authority.ErrUnknown)
		problem.Unknown = true
		return problem
	}
	for _, outage := range []error{authority.ErrNoLeader, authority.ErrFenced, authority.ErrUnavailable, authority.ErrBehind, cluster.ErrDeposed} {
		if errors.Is(err, outage) {
			return Errorf(http.StatusServiceUnavailable, "%s; `regent cluster status` says more", outage)
		}
	}
	return nil
}
