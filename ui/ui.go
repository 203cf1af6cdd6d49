// Package ui is the dashboard: pages rendered on the server from typed templates.
//
// A page has no authority and no SQL of its own. It asks the API in its
// visitor's name (api.Ask), so access, validation, audit and idempotency are
// the route's. Pages work without script, except for passkeys, and load
// nothing from another origin.
//
// The *_templ.go files are generated from *.templ by `make generate`, and
// committed so that `go install` needs no other tool.
package ui

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/regent/regent/services/api"
)

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	// maxForm is well above the largest, a new passkey.
	maxForm = 128 << 10
)

// page serves one visit. A *api.Problem that it returns is shown to the visitor.
type page func(*visit) error

func pages() map[string]page {
	return map[string]page{
		"GET /{$}":     home,
		"GET /login":   showSignIn,
		"POST /login":  signIn,
		"POST /logout": signOut,
		"GET /verify":  showVerify,
		"POST /verify": verify,

		"GET /setup":      showLink,
		"GET /invitation": showLink,
		"GET /recovery":   showLink,
		"POST /accept":    acceptLink,

		"GET /cli":          showPairing,
		"POST /cli/approve": approvePairing,
		"POST /cli/deny":    denyPairing,

		"GET /account":                 showAccount,
		"POST /account/revoke":         revoke,
		"GET /account/passkey":         showAddPasskey,
		"POST /account/passkey":        addPasskey,
		"GET /account/password":        showChangePassword,
		"POST /account/password":       changePassword,
		"GET /account/authenticator":   showChangeAuthenticator,
		"POST /account/authenticator":  changeAuthenticator,
		"GET /account/recovery-codes":  showChangeRecoveryCodes,
		"POST /account/recovery-codes": changeRecoveryCodes,
	}
}

// Handler serves the pages, and passes every other request to routes.
func Handler(routes http.Handler, log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", routes)
	mux.HandleFunc("GET /static/{version}/{name}", serveAsset)
	for pattern, serve := range pages() {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			header := w.Header()
			header.Set("Content-Security-Policy", policy)
			header.Set("Cache-Control", "no-store")
			header.Set("X-Content-Type-Options", "nosniff")
			header.Set("Cross-Origin-Opener-Policy", "same-origin")
			header.Set("Referrer-Policy", "same-origin") // with no-referrer, a form's Origin is null
			v := &visit{w: w, r: r, routes: routes}
			err := v.readForm()
			if err == nil {
				err = serve(v)
			}
			if problem, ok := errors.AsType[*api.Problem](err); ok {
				err = v.refuse(problem)
			}
			if err != nil && r.Context().Err() == nil {
				log.Error("a page failed", "page", pattern, "error", err)
				http.Error(w, "The page failed; the main's log says why.", http.StatusInternalServerError)
			}
		})
	}
	return mux
}

func home(v *visit) error { return v.redirect("/account") }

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
	}
	return v.render(problem.Status, problemPage(problem))
}
