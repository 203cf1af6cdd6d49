package api

import (
	"context"
	"errors"
	"net/http"
	"reflect"

	"github.com/gorilla/websocket"

	"github.com/regent/regent/authority"
)

// Tunnel is a WebSocket that its route has allowed, and that has yet to open.
type Tunnel struct {
	Subject string // for the audit row
	// Serve returns when the socket is done with, and at the latest soon after
	// ctx ends. It may return an error only before it calls accept, which gives
	// nil if the handshake failed. term is nil for a route without an action.
	Serve func(ctx context.Context, term *authority.Term, accept func() *websocket.Conn) error
}

// Socket makes a WebSocket route. fn only checks the request.
//
// With an action, the socket can change things: only the leader serves it, its
// audit row is committed before it opens, and it ends with the term. With none,
// any main serves it. Either ends when its caller's credential does.
func Socket[In any](action string, spec Spec, fn func(context.Context, *Call, In) (Tunnel, error)) Route {
	spec.Status = http.StatusSwitchingProtocols
	return Route{Spec: spec, Action: action, in: reflect.TypeFor[In](), serve: func(x *exchange) (err error) {
		ctx, cancel := context.WithCancel(x.r.Context())
		defer cancel()
		var term *authority.Term
		if action != "" {
			if term, err = x.awaitTerm(); err != nil {
				return err
			}
			defer context.AfterFunc(term.Context(), cancel)()
		}
		var in In
		if err := x.decode(&in); err != nil {
			return err
		}
		tunnel, err := fn(ctx, &x.call, in)
		if err == nil {
			err = x.openTunnel(ctx, term, tunnel)
		}
		if err != nil && term != nil && term.Context().Err() != nil {
			return authority.ErrFenced
		}
		return err
	}}
}

func (x *exchange) openTunnel(ctx context.Context, term *authority.Term, tunnel Tunnel) error {
	if !websocket.IsWebSocketUpgrade(x.r) {
		return Errorf(http.StatusUpgradeRequired, "this route is a WebSocket")
	}
	if x.r.Header.Get("Origin") != "" { // only browsers send one
		if err := CheckOrigin(x.r); err != nil {
			return err
		}
	}
	if term != nil {
		err := term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
			tx.Audit(authority.Entry{Actor: x.call.Caller.Name, Address: x.call.Address, Action: x.route.Action, Subject: tunnel.Subject})
			return nil
		})
		if errors.Is(err, authority.ErrUnknown) {
			return authority.ErrUnavailable // at worst a row too many
		} else if err != nil {
			return err
		}
	}
	return tunnel.Serve(ctx, term, func() *websocket.Conn {
		ws, _ := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(x.w, x.r, nil) // it replies to a failure
		return ws
	})
}
