package ui

import (
	"net/http"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
)

func (v *visit) peoplePage(content ...templ.Component) error {
	return v.page(head{Title: "People", Lead: "Who may do what, and what they are signed in with.", Actions: []action{
		open(api.Owner, "New token", "/new/token"), open(api.Owner, "Invite a person", "/new/person").primary(),
	}}, tabs(v.r.URL.Path, action{Label: "People", Href: "/people"}, action{Label: "Tokens", Href: "/people/tokens"}, action{Label: "Logins", Href: "/people/logins"}), join(content...))
}

func showPeople(v *visit) error {
	list := listed[people.Person](v, "/people")
	return v.peoplePage(table("Person,State,Role,Projects,Machines,Actions", list.Items, "Nobody.", func(p people.Person) row {
		name := string(p.Name)
		at := path("people", name)
		granted := func(names []api.Name) templ.Component { return text(choose(p.Role == api.Owner, "all", commas(names))) }
		return cells(p.ID, join(text(name), only(p.ID == v.me.ID, badges("you"))), state(choose(p.Invited, "invited", choose(p.SignsIn, "joined", "no password"))),
			text(p.Role), granted(p.Projects), granted(p.Machines), actions(
				open(api.Owner, "Edit", at+"/edit").about(name), open(api.Owner, "Recover", at+"/recover").about(name), open(api.Owner, "Remove", at+"/remove").danger().about(name),
			))
	}), v.pager(list.Next))
}

func rightsInputs(p people.Person) []input {
	return []input{
		{Name: "role", Label: "Role", Hint: "A viewer looks. An operator runs their own work. An owner does everything.", Options: []string{"viewer", "operator", "owner"}, Value: string(p.Role)},
		{Name: "projects", Label: "An operator’s projects", Hint: "With commas between.", Value: commas(p.Projects), Suggest: "projects", Half: true},
		{Name: "machines", Label: "An operator’s machines", Value: commas(p.Machines), Suggest: "machines", Half: true},
	}
}

func (v *visit) grants() people.Grants {
	if v.name("role") != api.Name(api.Operator) {
		return people.Grants{}
	}
	return people.Grants{Projects: new(words[api.Name](v, "projects")), Machines: new(words[api.Name](v, "machines"))}
}

// passOnLink makes a link by which somebody gets in, and shows it.
func (v *visit) passOnLink(route string, in any) error {
	link, err := submit[people.Link](v, http.MethodPost, route, in)
	if err != nil {
		return err
	}
	return v.outcome("Send this link to "+string(link.Person), "Whoever opens it first becomes them. It is not shown again.", "/people", copyable(link.URL), facts(fact{"Expires", ago(&link.ExpiresAt)}))
}

func invitePerson(v *visit) error {
	return v.ask(form{Title: "Invite a person", Verb: "Make the link", Back: "/people", Sensitive: true, Inputs: append([]input{nameInput}, rightsInputs(people.Person{})...)}, func() error {
		return v.passOnLink("/people", people.Invitee{Name: v.name("name"), Role: v.name("role"), Grants: v.grants()})
	})
}

func editPerson(v *visit) error {
	at := path("people", v.param("name"))
	return v.ask(form{Title: "Edit " + v.param("name"), Verb: "Save", Back: "/people", Sensitive: true, Inputs: rightsInputs(load[people.Person](v, at))}, func() error {
		return v.change(http.MethodPatch, at, people.Change{Role: v.name("role"), Grants: v.grants()}, "/people")
	})
}

func recoverPerson(v *visit) error {
	return v.ask(form{Title: "Let " + v.param("name") + " get back in?", Lead: "Using the link replaces their password, authenticator and passkeys, and ends their logins.", Verb: "Make the link", Back: "/people", Sensitive: true}, func() error {
		return v.passOnLink(path("people", v.param("name"), "link"), nil)
	})
}

func removePerson(v *visit) error {
	return v.ask(form{Title: "Remove " + v.param("name") + "?", Lead: "Their logins, tokens, terminals and schedules end. What is running goes on until you stop it.", Verb: "Remove", Back: "/people", Danger: true, Sensitive: true}, func() error {
		return v.change(http.MethodDelete, path("people", v.param("name")), nil, "/people")
	})
}
