package ui

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
	"github.com/regent/regent/services/people/signin"
)

const (
	// deviceCookie outlives logins. It signs nobody in, but keeps this browser's
	// attempts apart from strangers'.
	deviceCookie api.Cookie = "regent_device"
	deviceLife              = 365 * 24 * time.Hour
)

func showSignIn(v *visit) error { return v.show(signInPage("", v.next(), "")) }

func signIn(v *visit) error {
	login, err := askLeader[signin.Login](v, "/sign-in", signin.Attempt{
		Name: api.Name(v.field("name")), Proof: v.proof(), Device: deviceCookie.Get(v.r), Label: browserName(v.r),
	})
	if err != nil {
		return v.again(err, func(problem string) templ.Component { return signInPage(v.field("name"), v.next(), problem) })
	}
	v.keep(login)
	return v.redirect(v.next())
}

// askLeader posts to a route, and carries the request to the leader if this main is a member.
func askLeader[Out any](v *visit, path string, in any) (Out, error) {
	out, err := send[Out](v, http.MethodPost, path, in)
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusMisdirectedRequest {
		return api.Ask[Out](v.Leader, v.r, http.MethodPost, "/api/v1"+path, in)
	}
	return out, err
}

func (v *visit) proof() signin.Proof {
	return signin.Proof{Password: v.field("password"), Code: v.field("code"), Passkey: v.field("passkey")}
}

func (v *visit) keep(login signin.Login) {
	api.LoginCookie.Set(v.w, v.r, login.Token, login.ExpiresAt)
	deviceCookie.Set(v.w, v.r, login.Device, time.Now().Add(deviceLife))
}

// signOut keeps the cookie if the login could not be ended, so that it can be
// tried again and nobody believes otherwise.
func signOut(v *visit) error {
	if token := api.LoginCookie.Get(v.r); token != "" {
		if _, err := askLeader[people.Credential](v, "/sign-out", people.SignOut{Token: token}); err != nil {
			return err
		}
	}
	api.LoginCookie.Set(v.w, v.r, "", time.Unix(1, 0))
	return v.redirect("/login")
}

func showVerify(v *visit) error {
	me, err := get[people.Me](v, "/me")
	if err != nil {
		return err
	}
	return v.show(verifyPage(me.Name, v.next(), ""))
}

func verify(v *visit) error {
	me, err := get[people.Me](v, "/me")
	if err != nil {
		return err
	}
	if _, err := send[api.None](v, http.MethodPost, "/account/verification", v.proof()); err != nil {
		return v.again(err, func(problem string) templ.Component { return verifyPage(me.Name, v.next(), problem) })
	}
	return v.redirect(v.next())
}

// browserName labels a login well enough for its person to know it in a list.
func browserName(r *http.Request) string {
	first := func(otherwise string, marks ...string) string {
		for i := 0; i < len(marks); i += 2 {
			if strings.Contains(r.UserAgent(), marks[i]) {
				return marks[i+1]
			}
		}
		return otherwise
	}
	return first("A browser", "Firefox/", "Firefox", "Edg/", "Edge", "Chrome/", "Chrome", "Safari/", "Safari") +
		first("", "Android", " on Android", "iPhone", " on iPhone", "Mac OS", " on macOS", "Windows", " on Windows", "Linux", " on Linux")
}
