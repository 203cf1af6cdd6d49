package ui

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

func showCredentials(kind people.Kind) page {
	return func(v *visit) error {
		list := listed[people.Credential](v, "/"+string(kind)+"s?everyone=true")
		return v.peoplePage(v.credentialTable(kind, list.Items), v.pager(list.Next))
	}
}

func (v *visit) credentialTable(kind people.Kind, items []people.Credential) templ.Component {
	return table("Name,Person,Scope,Made from,Made,Ends,Actions", items, "None. `regent login` makes a token for the CLI.", func(c people.Credential) row {
		revoke := open(api.Viewer, "Revoke", with(path(string(kind)+"s", c.ID, "revoke"), "next", v.r.URL.Path)).danger().about(c.Name)
		return cells(c.ID, join(text(c.Name), only(c.Current, badges("this browser"))), text(c.Person), text(c.Scope), mono(c.Address), ago(&c.CreatedAt), ago(&c.ExpiresAt), actions(revoke.when(!c.Current)))
	})
}

func createToken(v *visit) error {
	return v.ask(form{Title: "New token", Lead: "It acts as you, within its scope.", Verb: "Create", Back: "/account", Sensitive: true, Inputs: []input{
		nameInput,
		{Name: "scope", Label: "Scope", Hint: "`read` changes nothing; `run` is for sessions and schedules.", Options: []string{"read", "run", "full"}, Half: true},
		{Name: "days", Label: "Days that it lasts", Kind: number, Value: "90", Half: true},
	}}, func() error {
		made, err := submit[people.Issued](v, http.MethodPost, "/tokens", people.NewToken{Name: v.name("name"), Scope: v.name("scope"), Days: orZero(v.whole("days"))})
		if err != nil {
			return err
		}
		return v.outcome("Token "+made.Name, "Set `REGENT_TOKEN` to it. It is not shown again.", "/account", copyable(made.Token), facts(fact{"Scope", text(made.Scope)}, fact{"Ends", ago(&made.ExpiresAt)}))
	})
}

func revokeCredential(kind people.Kind) page {
	return func(v *visit) error {
		id, back := v.param("id"), nearby(v.r.URL.Query().Get("next"))
		all := load[api.List[people.Credential]](v, with(fmt.Sprintf("/%ss?everyone=%t", kind, v.sees(api.Owner)), "id", id))
		c := find(all.Items, func(c people.Credential) bool { return c.ID == id })
		return v.ask(form{
			Title: fmt.Sprintf("Revoke the %s “%s”?", kind, cmp.Or(c.Name, id)), Verb: "Revoke", Back: back, Danger: true,
			Lead: "It stops working at once, and the terminals that it opened close.", Above: only(c.Person != "", facts(fact{"Person", text(c.Person)}, fact{"Made from", mono(c.Address)})),
		}, func() error { return v.change(http.MethodDelete, path(string(kind)+"s", id), nil, back) })
	}
}
