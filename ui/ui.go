// Package ui is the dashboard: pages rendered on the server from typed templates.
//
// A page has no authority and no SQL of its own. It asks the API in its
// visitor's name (api.Ask), so access, validation, audit and idempotency are
// the route's. Pages work without script, except for passkeys, the terminal
// and the recovery kit, and load nothing from another origin.
//
// A page is a function that loads what it shows, and composes it from the
// components in parts.templ and table.templ. A change is a form (form.go). The
// browser is told when to ask for its page again (events.go), and patches it.
//
// The *_templ.go files are generated from *.templ by `make generate`, and
// committed so that `go install` needs no other tool.
package ui

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/regent/regent/services/api"
)

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types page"
	// maxForm is read before anyone knows whose it is. It holds any usual .env file.
	maxForm = 128 << 10
)

// page serves one visit. A *api.Problem that it returns is shown to the visitor.
type page func(*visit) error

// Dashboard is what the pages are served with.
type Dashboard struct {
	Routes http.Handler
	// Leader takes a request to the leader's routes. Only signing in and out use
	// it, so that a member's own address can be looked at.
	Leader http.Handler
	// Watch gives a token after each commit that wrote one of the tables.
	Watch func(ctx context.Context, tables ...string) (<-chan struct{}, error)
	Log   *slog.Logger
}

// Handler serves the pages, and passes every other request to Routes.
func (d *Dashboard) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", d.Routes)
	mux.HandleFunc("GET /static/{version}/{name}", serveAsset)
	for pattern, serve := range dialogs() {
		mux.Handle(pattern, d.serve(serve))
	}
	for pattern, serve := range pages() {
		handler := d.serve(framed(serve))
		if strings.HasPrefix(pattern, "/") { // a form
			mux.Handle("GET "+pattern, handler)
			pattern = "POST " + pattern
		}
		mux.Handle(pattern, handler)
	}
	return mux
}

func (d *Dashboard) serve(serve page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin") // with no-referrer, a form's Origin is null
		v := &visit{Dashboard: d, w: w, r: r, key: rand.Text()}
		err := v.readForm()
		if err == nil {
			err = serve(v)
		}
		if problem, ok := errors.AsType[*api.Problem](err); ok {
			err = v.refuse(problem)
		}
		if err != nil && r.Context().Err() == nil {
			d.Log.Error("a page failed", "page", r.Pattern, "error", err)
			http.Error(w, "The page failed; the main's log says why.", http.StatusInternalServerError)
		}
	}
}

// refuse sends the visitor to where the problem can be mended, or else shows it.
func (v *visit) refuse(problem *api.Problem) error {
	back := v.r.URL.RequestURI()
	if v.r.Method == http.MethodPost {
		back = v.next()
	}
	query := "?" + url.Values{"next": {back}}.Encode()
	switch {
	case problem.Status == http.StatusUnauthorized:
		return v.redirect("/login" + query)
	case problem.Verify:
		return v.redirect("/verify" + query)
	case v.standing != nil:
		return v.showFailure(problem)
	}
	return v.render(problem.Status, problemPage(problem))
}
