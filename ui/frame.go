package ui

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/people"
)

// databaseWait is how long a silent database keeps a page from saying so.
const databaseWait = 3 * time.Second

// standing is what the frame around every page shows.
type standing struct {
	status     cluster.Status
	me         people.Me
	waiting    api.List[inbox.Item] // the newest that are open
	noDatabase bool
}

// framed loads the frame before a page. The cluster's status needs neither a
// leader nor a database, so there is a frame to say that they are missing.
func framed(serve page) page {
	return func(v *visit) error {
		status, err := get[cluster.Status](v, "/cluster")
		if err != nil {
			return err
		}
		v.standing = &standing{status: status}
		ctx, cancel := context.WithTimeout(v.r.Context(), databaseWait)
		defer cancel()
		v.me, v.err = api.Ask[people.Me](v.Routes, v.r.WithContext(ctx), http.MethodGet, "/api/v1/me", nil)
		if problem, ok := errors.AsType[*api.Problem](v.err); ok && problem.Status >= http.StatusInternalServerError {
			v.noDatabase, v.err = true, api.Errorf(http.StatusServiceUnavailable, "this page comes from the database, and will appear when that answers")
		} else if v.err != nil {
			return v.err
		}
		v.waiting = load[api.List[inbox.Item]](v, "/inbox?limit=9")
		return serve(v)
	}
}

// sees reports whether the visitor has a role. Routes check that too: this only
// keeps pages from offering what would be refused.
func (s *standing) sees(role api.Access) bool {
	return role == api.Viewer || api.Caller{Role: s.me.Role, Scope: s.me.Scope}.May(role)
}

// may is sees for a change, which only a leader can make.
func (s *standing) may(role api.Access) bool {
	return s.sees(role) && s.status.Leader == s.status.SeenBy && !s.noDatabase
}

func (s *standing) leaderURL() string {
	return find(s.status.Mains, func(m cluster.MainStatus) bool { return m.Name == s.status.Leader }).URL
}

// find returns the first item that matches, or else the zero value.
func find[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return found
}

// head is the top of a page.
type head struct {
	Title, Lead string
	State       templ.Component
	Actions     []action
	// Within is a path in the page's section, if its own is not.
	Within string
	// Still keeps a page from being asked for again: it is a form, shows something
	// once, or costs a call to a provider.
	Still  bool
	Narrow bool
	Assets []string // beside the frame's own

	failed bool
}

// page shows content in the frame, unless something could not be loaded.
func (v *visit) page(h head, content ...templ.Component) error {
	if v.err != nil {
		return v.err
	}
	return v.show(frame(v, h, templ.Join(slices.DeleteFunc(content, func(c templ.Component) bool { return c == nil })...)))
}

func (v *visit) showFailure(problem *api.Problem) error {
	h := head{Title: "That did not work", failed: true, Still: problem.Status < http.StatusInternalServerError || v.r.Method == http.MethodPost}
	if problem.Status == http.StatusNotFound {
		h.Title = "Not found"
	} else if v.noDatabase {
		h.Title = "No database"
	}
	return v.render(problem.Status, frame(v, h, alert(problem.Detail)))
}

// showStanding is the frame alone, by which a still page keeps its notice fresh.
func showStanding(v *visit) error {
	return v.show(frame(v, head{Title: "Standing"}, templ.NopComponent))
}

// notices are chosen by the address, which therefore cannot put words on a page.
var notices = map[string]string{
	"passkey":       "The passkey is added.",
	"password":      "Your password is changed, and your other logins have ended.",
	"authenticator": "Your authenticator is replaced.",
	"renewal":       "The machine gets a new key as soon as it is online.",
}

const (
	themeCookie api.Cookie = "regent_theme"
	guideCookie api.Cookie = "regent_guide"
)

// setPreferences keeps how this browser shows the dashboard.
func setPreferences(v *visit) error {
	for name, cookie := range map[string]api.Cookie{"theme": themeCookie, "guide": guideCookie} {
		if v.r.Form.Has(name) {
			cookie.Set(v.w, v.r, strings.TrimSpace(v.field(name)), time.Now().Add(deviceLife))
		}
	}
	return v.redirect(v.next())
}
