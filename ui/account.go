package ui

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
	"github.com/regent/regent/services/people/signin"
)

type accountView struct {
	Me people.Me
	signin.Account
	Logins, Tokens api.List[people.Credential]
	Notice         string
}

// notices are chosen by the address, which therefore cannot put words on a page.
var notices = map[string]string{
	"passkey":       "The passkey is added.",
	"password":      "Your password is changed, and your other logins have ended.",
	"authenticator": "Your authenticator is replaced.",
}

// revocable maps what the account page lists to its place in the API.
var revocable = map[string]string{"login": "/logins/", "token": "/tokens/", "passkey": "/account/passkeys/"}

func showAccount(v *visit) (err error) {
	a := accountView{Notice: notices[v.field("changed")]}
	if a.Me, err = get[people.Me](v, "/me"); err != nil {
		return err
	}
	if a.Account, err = get[signin.Account](v, "/account"); err != nil {
		return err
	}
	for path, list := range map[string]*api.List[people.Credential]{"/logins": &a.Logins, "/tokens": &a.Tokens} {
		if *list, err = get[api.List[people.Credential]](v, path+"?limit=1000"); err != nil {
			return err
		}
		slices.SortFunc(list.Items, func(a, b people.Credential) int { return b.CreatedAt.Compare(a.CreatedAt) })
	}
	return v.show(accountPage(a))
}

func revoke(v *visit) error {
	path, ok := revocable[v.field("kind")]
	if !ok {
		return api.Invalid("kind must be login, token or passkey")
	}
	if _, err := send[api.None](v, http.MethodDelete, path+url.PathEscape(v.field("id")), nil); err != nil {
		return err
	}
	return v.redirect("/account")
}

func (v *visit) showSensitive(form templ.Component) error {
	if _, err := v.verified(); err != nil {
		return err
	}
	return v.show(form)
}

func showAddPasskey(v *visit) error { return v.showSensitive(passkeyPage(browserName(v.r), "")) }

func addPasskey(v *visit) error {
	if _, err := send[signin.Passkey](v, http.MethodPost, "/account/passkeys", signin.NewPasskey{Name: v.field("name"), Passkey: v.field("passkey")}); err != nil {
		return v.again(err, func(problem string) templ.Component { return passkeyPage(v.field("name"), problem) })
	}
	return v.redirect("/account?changed=passkey")
}

func showChangePassword(v *visit) error { return v.showSensitive(passwordPage("")) }

func changePassword(v *visit) error {
	if _, err := send[api.None](v, http.MethodPut, "/account/password", signin.NewPassword{Password: v.field("password")}); err != nil {
		return v.again(err, passwordPage)
	}
	return v.redirect("/account?changed=password")
}

func (v *visit) newAuthenticator(seed string) (enrolment, error) {
	me, err := v.verified()
	if err != nil {
		return enrolment{}, err
	}
	return v.enrolment(me.Name, seed)
}

func showChangeAuthenticator(v *visit) error {
	app, err := v.newAuthenticator(signin.NewSeed())
	if err != nil {
		return err
	}
	return v.show(authenticatorPage(app, ""))
}

func changeAuthenticator(v *visit) error {
	app, err := v.newAuthenticator(v.field("totp_seed"))
	if err != nil {
		return err
	}
	if _, err := send[api.None](v, http.MethodPut, "/account/authenticator", v.authenticator()); err != nil {
		return v.again(err, func(problem string) templ.Component { return authenticatorPage(app, problem) })
	}
	return v.redirect("/account?changed=authenticator")
}

func showChangeRecoveryCodes(v *visit) error { return v.showSensitive(replaceCodesPage()) }

func changeRecoveryCodes(v *visit) error {
	made, err := send[signin.RecoveryCodes](v, http.MethodPost, "/account/recovery-codes", nil)
	if err != nil {
		return err
	}
	return v.show(recoveryCodesPage(made.Codes))
}
