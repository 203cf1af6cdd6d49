package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

// Server is what routes are served with.
type Server struct {
	Keeper *authority.Keeper
	DB     *authority.DB
	Keys   *cluster.Keyring
	Guards map[Access]Guard
	// Watch returns a context that ends when the caller's credential does.
	Watch func(context.Context, Caller) (context.Context, context.CancelFunc)
	Log   *slog.Logger
	// Refused is told of each refusal for the audit log, and must not block.
	Refused func(attempt authority.Attempt, stranger bool)
	// Served is told of each answer, with how long it took if it was to a change.
	Served func(status int, changeTook time.Duration)
}

// Handler serves routes and their OpenAPI document. It refuses a table in which
// any route has no guard for its access.
func (s *Server) Handler(routes []Route) (http.Handler, error) {
	mux := http.NewServeMux()
	for _, route := range withOpenAPI(routes) {
		guard := s.Guards[route.Access]
		if guard == nil && route.Access != Public {
			return nil, fmt.Errorf("route %s has no guard for access %q", route.Pattern, route.Access)
		}
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			x := &exchange{Server: s, route: &route, w: w, r: r, call: Call{DB: s.DB, Address: ClientAddress(r), Origin: Origin(r)}}
			began, status, took := time.Now(), http.StatusOK, time.Duration(0)
			if err := x.admit(guard); err != nil {
				status = x.refuse(err)
			} else if route.Mutates() && route.out != nil { // and is not a socket
				took = time.Since(began)
			}
			if s.Served != nil && r.Context().Err() == nil {
				s.Served(status, took)
			}
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { unrouted(mux, w, r) })
	return mux, nil
}

func unrouted(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		NotFound("no such route; /api/v1/openapi.json lists them").ServeHTTP(w, r)
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	Errorf(http.StatusMethodNotAllowed, "this path takes %s", strings.Join(allowed, " or ")).ServeHTTP(w, r)
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the caller has gone
}

func encode(value any) ([]byte, error) {
	body, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	return append(body, '\n'), err
}
