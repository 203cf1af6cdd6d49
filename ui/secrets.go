package ui

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/vault"
	"github.com/regent/regent/services/vault/dotenv"
)

func showSecrets(v *visit) error {
	list := listed[vault.Secret](v, "/secrets", "project")
	rotations := load[api.List[vault.Rotation]](v, "/key-rotations?limit=3")
	return v.page(head{Title: "Secrets", Lead: "Variables for the sessions of a project. A value is never shown again.", Actions: []action{
		open(api.Owner, "Import .env", "/new/secrets"), open(api.Owner, "New secret", "/new/secret").primary(),
	}},
		filters("Filter", projectInput),
		table("Secret,Variable,Projects,Version,Updated", list.Items, v.none("No secrets yet."), func(s vault.Secret) row {
			return cells(s.Name, linkTo("secrets", s.Name), mono(s.Variable), text(commas(s.Projects)), text(strconv.Itoa(s.Version)), ago(&s.UpdatedAt))
		}), v.pager(list.Next),
		panel("Master key", table("Rotation,State,Key,Values re-sealed", rotations.Items, "It has not been rotated.", func(r vault.Rotation) row {
			return cells(fmt.Sprint(r.ID), clock(r.RequestedAt), join(state(r.State), aside(r.Problem)), mono(r.Key), text(fmt.Sprint(r.Resealed)))
		}), open(api.Owner, "Rotate", "/new/key").about("the master key")))
}

func showSecret(v *visit) error {
	at := path("secrets", v.param("name"))
	s := load[vault.Secret](v, at)
	return v.page(head{Title: v.param("name"), Actions: []action{open(api.Owner, "Replace the value", at+"/edit"), open(api.Owner, "Delete", at+"/delete").danger()}},
		facts(fact{"Variable", mono(s.Variable)}, fact{"Version", text(strconv.Itoa(s.Version))}, fact{"Updated", ago(&s.UpdatedAt)}, fact{"Created", ago(&s.CreatedAt)}),
		panel("Granted to", table("Project,Actions", s.Projects, "No project has it, so no session gets it.", func(project api.Name) row {
			return cells(project, text(project), actions(open(api.Owner, "Revoke", with(at+"/revoke", "project", string(project))).danger().about("from "+string(project))))
		}), open(api.Owner, "Grant to a project", at+"/grant")))
}

var valueInput = input{Name: "value", Label: "Value", Kind: lines, Mono: true, Secret: true, Required: true}

// secretValue leaves out the line end that comes with a pasted line.
func (v *visit) secretValue() string {
	if one := strings.TrimSuffix(v.block("value"), "\n"); !strings.Contains(one, "\n") {
		return one
	}
	return v.block("value")
}

func createSecret(v *visit) error {
	return v.ask(form{Title: "New secret", Verb: "Create", Back: "/secrets", Sensitive: true, Inputs: []input{
		nameInput, valueInput,
		{Name: "variable", Label: "Variable", Hint: "By default the name, in capitals.", Mono: true, Half: true}, projectInput.hinted("Whose sessions get it."),
	}}, func() error {
		in := vault.New{Name: v.trimmed("name"), Setting: vault.Setting{Value: v.secretValue(), Variable: v.trimmed("variable"), Projects: words[api.Name](v, "project")}}
		return v.change(http.MethodPost, "/secrets", in, "/secrets")
	})
}

func replaceSecret(v *visit) error {
	at := path("secrets", v.param("name"))
	s := load[vault.Secret](v, at)
	return v.ask(form{Title: "Replace the value of " + v.param("name"), Lead: "Sessions that are running keep the old one.", Verb: "Replace", Back: at, Sensitive: true,
		Inputs: []input{valueInput, {Name: "variable", Label: "Variable", Value: s.Variable, Mono: true}}}, func() error {
		return v.change(http.MethodPut, at, vault.Setting{Value: v.secretValue(), Variable: v.trimmed("variable")}, at)
	})
}

func importSecrets(v *visit) error {
	return v.ask(form{Title: "Import a .env file", Lead: "All are imported or none, and replace those of the same names. Empty variables are left out.", Verb: "Import", Back: "/secrets", Sensitive: true, Inputs: []input{
		{Name: "file", Label: "The file’s text", Kind: lines, Mono: true, Secret: true, Required: true},
		projectInput.hinted("They are named after it, and granted to it."),
		{Name: "literal", Label: "Keep every $ as it is", Kind: check},
	}}, func() error {
		variables, err := dotenv.Parse(strings.NewReader(v.block("file")), v.checked("literal"))
		if err != nil {
			return api.Invalid("%s", strings.Replace(err.Error(), "pass --literal", "tick the box", 1))
		}
		in, _ := vault.NewImport(variables, v.name("project"))
		return v.change(http.MethodPut, "/secrets", in, "/secrets")
	})
}

func grantSecret(v *visit) error {
	at := path("secrets", v.param("name"))
	return v.ask(form{Title: "Grant " + v.param("name"), Lead: "Anyone who may run sessions in the project can read it.", Verb: "Grant", Back: at, Sensitive: true,
		Inputs: []input{{Name: "project", Label: "Project", Suggest: "projects", Required: true}}}, func() error {
		return v.change(http.MethodPut, at+path("projects", v.trimmed("project")), nil, at)
	})
}

func revokeSecret(v *visit) error {
	at := path("secrets", v.param("name"))
	return v.ask(form{Title: "Revoke " + v.param("name") + " from " + v.field("project") + "?", Lead: "Later sessions do not get it. Those that are running keep it.", Verb: "Revoke", Back: at, Danger: true}, func() error {
		return v.change(http.MethodDelete, at+path("projects", v.field("project")), nil, at)
	})
}

func deleteSecret(v *visit) error {
	at := path("secrets", v.param("name"))
	projects := load[vault.Secret](v, at).Projects
	return v.ask(form{
		Title: "Delete secret " + v.param("name") + "?", Lead: "Its value is lost for good. Sessions that are running keep it.", Verb: "Delete", Back: at, Danger: true, Sensitive: true,
		Above: only(len(projects) > 0, facts(fact{"Projects that lose it", text(commas(projects))})),
	}, func() error { return v.change(http.MethodDelete, at, nil, "/secrets") })
}

func rotateKey(v *visit) error {
	return v.ask(form{Title: "Rotate the master key?", Lead: "Every stored value is sealed again with a new key, while all else goes on.", Verb: "Rotate", Back: "/secrets", Sensitive: true}, func() error {
		return v.change(http.MethodPost, "/key-rotations", nil, "/secrets")
	})
}
