package ui

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

const formTimeout = 30 * time.Second

// visit is one request for a page, and its reply.
type visit struct {
	w      http.ResponseWriter
	r      *http.Request
	routes http.Handler
}

// get reads a route under /api/v1 as the visitor.
func get[Out any](v *visit, path string) (Out, error) { return send[Out](v, http.MethodGet, path, nil) }

// send calls a route under /api/v1 as the visitor.
func send[Out any](v *visit, method, path string, in any) (Out, error) {
	return api.Ask[Out](v.routes, v.r, method, "/api/v1"+path, in)
}

func (v *visit) readForm() error {
	if err := api.CheckOrigin(v.r); err != nil {
		return err
	}
	control := http.NewResponseController(v.w)
	_ = control.SetReadDeadline(time.Now().Add(formTimeout))
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	err := v.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return api.Errorf(http.StatusRequestEntityTooLarge, "the form must be at most %d KiB", maxForm>>10)
	} else if err != nil {
		return api.Errorf(http.StatusBadRequest, "the form or the address is not URL-encoded")
	}
	if key := v.r.PostForm.Get("key"); key != "" { // so a form that is sent twice acts once
		v.r.Header.Set("Idempotency-Key", key)
	}
	return control.SetReadDeadline(time.Time{})
}

// field returns a value of the form or the query.
func (v *visit) field(name string) string { return v.r.Form.Get(name) }

// next returns where the visitor was going, if that is on this site.
func (v *visit) next() string {
	next := v.field("next")
	// Browsers read a backslash as a slash, and skip the tabs that Parse refuses.
	if _, err := url.Parse(next); err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) render(status int, c templ.Component) error {
	var html bytes.Buffer
	if err := c.Render(v.r.Context(), &html); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // the visitor has gone
	return nil
}

func (v *visit) show(c templ.Component) error { return v.render(http.StatusOK, c) }

// again shows a form once more, with the reason why it was refused.
func (v *visit) again(err error, form func(problem string) templ.Component) error {
	problem, ok := errors.AsType[*api.Problem](err)
	if !ok || problem.Verify {
		return err
	}
	return v.render(problem.Status, form(problem.Detail))
}

// verified asks for a fresh verification before a sensitive form, and not after
// it has been filled in.
func (v *visit) verified() (people.Me, error) {
	me, err := get[people.Me](v, "/me")
	if err == nil && !me.Fresh {
		err = &api.Problem{Status: http.StatusForbidden, Verify: true}
	}
	return me, err
}
