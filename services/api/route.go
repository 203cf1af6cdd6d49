// Package api turns a table of routes into Regent's HTTP interface.
//
// A route says who may call it and whether it mutates, and supplies one typed
// function. All the rest follows from that, the same for every route: the
// check of the caller, the refusal by a member, validation, the fenced
// transaction with its audit row and idempotency key, and the OpenAPI document.
//
// A function's input is a struct. Fields tagged `param` come from the path and
// the query, the others from the JSON body, and `validate` tags are enforced.
// An error that is a *Problem reaches the caller; any other is only logged.
package api

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"reflect"
	"strings"

	"github.com/regent/regent/authority"
)

// Spec describes a route.
type Spec struct {
	Pattern string // "POST /api/v1/projects"
	Summary string
	Access  Access
	Status  int // on success; 200 if zero
	// Sensitive demands a login that was verified just now, or a full token.
	Sensitive bool
}

// Method returns the route's HTTP method.
func (s Spec) Method() string { return strings.Fields(s.Pattern)[0] }

// Path returns the route's path, with parameters in braces.
func (s Spec) Path() string { return strings.Fields(s.Pattern)[1] }

// Route is one row of the table. Make it with Read, Write or Raw.
type Route struct {
	Spec
	Action string // what the audit log calls it; set exactly when it mutates

	in, out reflect.Type
	serve   func(*exchange) error
}

// Mutates reports whether only the leader serves the route.
func (r Route) Mutates() bool { return r.Action != "" }

// None is the input of a route that takes none.
type None struct{}

// Call is what a reading function is given.
type Call struct {
	Caller  Caller
	Address string // the IP address that the request came from
	Origin  string // the scheme, host and port that it was sent to
	DB      *authority.DB
}

// Change is what a mutating function is given.
type Change struct {
	Call
	Term *authority.Term
	Tx   *authority.Tx
	// Subject names what was changed, for the audit row. The function sets it.
	Subject string
	// Then, if the function sets it, runs between the commit and the reply.
	Then func(context.Context) error
	// Repeated, if set, runs in its place when an idempotency key is repeated.
	// It is given the first reply, which was stored before Then could fail.
	Repeated func(ctx context.Context, reply []byte) error

	key []byte // the idempotency key, made the caller's own
}

// Entry returns an audit entry in the caller's name.
func (c *Change) Entry(action string) authority.Entry {
	return authority.Entry{Actor: c.Caller.Name, Address: c.Address, Action: action, Subject: c.Subject}
}

// Once has an outside effect follow the commit, and follow it again on each
// repeat of the request, since the leader may have died in between. The effect
// must act once for each id, which is the same for all repeats.
func (c *Change) Once(effect func(ctx context.Context, id string) error) {
	id := sha256.Sum256(c.key)
	if c.key == nil {
		_, _ = rand.Read(id[:]) // it never fails
	}
	c.Then = func(ctx context.Context) error { return effect(ctx, hex.EncodeToString(id[:16])) }
	c.Repeated = func(ctx context.Context, _ []byte) error { return c.Then(ctx) }
}

// Read makes a route that any main serves.
func Read[In, Out any](spec Spec, fn func(context.Context, *Call, In) (Out, error)) Route {
	return Route{Spec: spec, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), serve: func(x *exchange) error {
		var in In
		if err := x.decode(&in); err != nil {
			return err
		}
		out, err := fn(x.r.Context(), &x.call, in)
		if err != nil {
			return err
		}
		body, err := encode(out)
		if err == nil && !Unchanged(x.w, x.r, Tag(body)) {
			x.reply(body)
		}
		return err
	}}
}

// Write makes a route that runs fn in a fenced transaction on the leader.
//
// A repeated idempotency key runs fn again, rolls it back, and answers as the
// first time did. So whatever fn does outside Change.Tx must be safe to repeat.
func Write[In, Out any](action string, spec Spec, fn func(context.Context, *Change, In) (Out, error)) Route {
	return Route{Spec: spec, Action: action, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), serve: func(x *exchange) error {
		term, err := x.awaitTerm()
		if err != nil {
			return err
		}
		var in In
		if err := x.decode(&in); err != nil {
			return err
		}
		return x.mutate(term, func(ctx context.Context, change *Change) (any, error) { return fn(ctx, change, in) })
	}}
}

// Raw makes a route that changes nothing and writes its own reply, such as a
// WebSocket. It may return an error only before it has written anything.
func Raw(spec Spec, fn func(http.ResponseWriter, *http.Request, *Call) error) Route {
	return Route{Spec: spec, serve: func(x *exchange) error { return fn(x.w, x.r, &x.call) }}
}
