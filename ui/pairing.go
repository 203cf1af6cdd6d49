package ui

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people/signin"
)

var scopeWords = map[api.Scope]string{
	api.ScopeRead: "Look, and change nothing",
	api.ScopeRun:  "Run sessions and schedules",
	api.ScopeFull: "Everything that you may do",
}

func (v *visit) pairing() string { return "/pairings/" + url.PathEscape(v.field("code")) }

func showPairing(v *visit) error {
	me, err := v.verified()
	if err != nil {
		return err
	}
	code := strings.ToUpper(strings.TrimSpace(v.field("code")))
	if code == "" {
		return v.show(pairingCodePage("", ""))
	}
	applicant, err := get[signin.Applicant](v, v.pairing())
	if err != nil {
		return v.again(err, func(problem string) templ.Component { return pairingCodePage(code, problem) })
	}
	return v.show(pairingPage(me.Name, code, applicant))
}

func approvePairing(v *visit) error {
	if _, err := send[signin.Applicant](v, http.MethodPost, v.pairing()+"/approval", nil); err != nil {
		return err
	}
	return v.show(donePage("CLI approved", "You can go back to your terminal."))
}

func denyPairing(v *visit) error {
	if _, err := send[signin.Applicant](v, http.MethodDelete, v.pairing(), nil); err != nil {
		return err
	}
	return v.show(donePage("CLI denied", "It was given nothing, and its code no longer works."))
}
