package ui

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
	"github.com/regent/regent/services/people/signin"
)

func showAccount(v *visit) error {
	account := load[signin.Account](v, "/account")
	way := func(name, about, verb, href string) row {
		return cells(href, join(text(name), aside(about)), actions(open(api.Viewer, verb, href).about(strings.ToLower(name))))
	}
	theme := func(label, value string) action {
		return action{Label: label, Href: "/preferences?theme=" + value, Post: true, Style: choose(themeCookie.Get(v.r) == value, "primary", "")}
	}
	return v.page(head{Title: "Account", Lead: "You are " + string(v.me.Name) + ", with the role " + string(v.me.Role) + "."},
		panel("Signing in", grid([]string{"With", "Actions"}, []row{
			way("Password", "Asked for together with a code.", "Change", "/account/password"),
			way("Authenticator", "The app that shows your codes.", "Replace", "/account/authenticator"),
			way("Recovery codes", strconv.Itoa(account.RecoveryCodesLeft)+" left.", "Renew", "/account/recovery-codes"),
		})),
		panel("Passkeys", table("Passkey,For,Added,Actions", account.Passkeys, "Sign in with a fingerprint, a face or a security key.", func(p signin.Passkey) row {
			return cells(p.ID, text(p.Name), text(p.Origin), ago(&p.CreatedAt), actions(open(api.Viewer, "Remove", path("account", "passkeys", p.ID, "remove")).danger().about(p.Name)))
		}), open(api.Viewer, "Add a passkey", "/account/passkey")),
		panel("Logins", v.credentialTable(people.KindLogin, load[api.List[people.Credential]](v, "/logins?limit=1000").Items)),
		panel("API tokens", v.credentialTable(people.KindToken, load[api.List[people.Credential]](v, "/tokens?limit=1000").Items),
			open(api.Viewer, "Approve a CLI", "/cli"), open(api.Viewer, "New token", "/new/token")),
		panel("Theme in this browser", actions(theme("As the system", ""), theme("Light", "light"), theme("Dark", "dark"))),
	)
}

func removePasskey(v *visit) error {
	id := v.param("id")
	key := find(load[signin.Account](v, "/account").Passkeys, func(p signin.Passkey) bool { return p.ID == id })
	return v.ask(form{Title: "Remove the passkey “" + cmp.Or(key.Name, id) + "”?", Lead: "It will no longer sign you in.", Verb: "Remove", Back: "/account", Danger: true, Sensitive: true}, func() error {
		return v.change(http.MethodDelete, path("account", "passkeys", id), nil, "/account")
	})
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
