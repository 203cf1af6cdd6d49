package ui

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

const formTimeout = 30 * time.Second

// visit is one request for a page, and its reply.
type visit struct {
	*Dashboard
	*standing // nil outside the dashboard's frame
	w         http.ResponseWriter
	r         *http.Request
	key       string // of the reply's forms
	// err is the first failure to load something or to read a field. It takes the
	// place of the page or the change, so what is unknown is never shown as zero.
	err error
}

type visitKey struct{}

// visitOf returns the visit that a component is rendered for.
func visitOf(ctx context.Context) *visit { return ctx.Value(visitKey{}).(*visit) }

// get reads a route under /api/v1 as the visitor.
func get[Out any](v *visit, path string) (Out, error) { return send[Out](v, http.MethodGet, path, nil) }

// send calls a route under /api/v1 as the visitor.
func send[Out any](v *visit, method, path string, in any) (Out, error) {
	return api.Ask[Out](v.Routes, v.r, method, "/api/v1"+path, in)
}

// load is get for a page that cannot do without the answer.
func load[Out any](v *visit, path string) (out Out) {
	if v.err == nil {
		out, v.err = get[Out](v, path)
	}
	return out
}

// path joins segments, each of which may be any text.
func path(segments ...string) string {
	var joined strings.Builder
	for _, segment := range segments {
		joined.WriteString("/" + url.PathEscape(segment))
	}
	return joined.String()
}

// with adds a query of names and values to a path. It leaves out empty values.
func with(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Add(pair[0], pair[1])
		}
	}
	return strings.TrimRight(path+choose(strings.Contains(path, "?"), "&", "?")+query.Encode(), "?&")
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
		v.r.Header.Set("Idempotency-Key", fmt.Sprintf("%x", sha256.Sum256([]byte(key+v.r.URL.RequestURI()))))
	}
	return control.SetReadDeadline(time.Time{})
}

// field returns a value of the form or the query.
func (v *visit) field(name string) string { return v.r.Form.Get(name) }

// param returns a wildcard of the page's pattern.
func (v *visit) param(name string) string { return v.r.PathValue(name) }

// next returns where the visitor was going.
func (v *visit) next() string { return nearby(v.field("next")) }

// nearby returns an address if it is on this site, and else the first page's.
func nearby(next string) string {
	// Browsers read a backslash as a slash, and skip the tabs that Parse refuses.
	if _, err := url.Parse(next); err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}

func (v *visit) redirect(to string) error {
	if v.r.Header.Get("Regent-Script") != "" { // which cannot read a redirect
		v.w.Header().Set("Location", to)
		v.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) render(status int, c templ.Component) error {
	var html bytes.Buffer
	if err := c.Render(context.WithValue(v.r.Context(), visitKey{}, v), &html); err != nil {
		return err
	}
	if status == http.StatusOK && v.r.Method == http.MethodGet && api.Unchanged(v.w, v.r, api.Tag(bytes.ReplaceAll(html.Bytes(), []byte(v.key), nil))) {
		return nil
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
