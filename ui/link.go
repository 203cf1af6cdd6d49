package ui

import (
	"net/http"
	"net/url"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people/signin"
)

// linkForm is the page behind a setup, invitation or recovery link.
type linkForm struct {
	signin.Offer
	Secret  string
	App     enrolment
	Problem string
}

func (v *visit) linkForm(seed string) (linkForm, error) {
	secret := v.field("secret")
	offer, err := get[signin.Offer](v, "/sign-up?"+url.Values{"secret": {secret}}.Encode())
	if err != nil {
		return linkForm{}, err
	}
	app, err := v.enrolment(offer.Name, seed)
	return linkForm{Offer: offer, Secret: secret, App: app}, err
}

func showLink(v *visit) error {
	form, err := v.linkForm(signin.NewSeed())
	if err != nil {
		return err
	}
	return v.show(linkPage(form, ""))
}

func acceptLink(v *visit) error {
	login, refusal := send[signin.Login](v, http.MethodPost, "/sign-up", signin.Acceptance{
		Secret: v.field("secret"), Name: api.Name(v.field("name")), Label: browserName(v.r),
		NewPassword: signin.NewPassword{Password: v.field("password")}, Authenticator: v.authenticator(),
	})
	if refusal == nil {
		v.keep(login)
		return v.show(recoveryCodesPage(login.RecoveryCodes))
	}
	form, err := v.linkForm(v.field("totp_seed")) // which the app may have already
	if err != nil {
		return err
	}
	return v.again(refusal, func(problem string) templ.Component {
		form.Problem = problem
		return linkPage(form, v.field("name"))
	})
}
