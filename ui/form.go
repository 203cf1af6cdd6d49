package ui

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
)

// form asks for a change. With no inputs it is a confirmation, and then its
// title names what it affects and its lead says how.
type form struct {
	Title, Lead, Verb string
	Back              string // where Cancel leads
	Danger            bool
	// Sensitive has the visitor verified before they fill it in, and not after.
	Sensitive bool
	Above     templ.Component
	Inputs    []input
	More      []input // folded away
	Assets    []string
}

type inputKind string

const (
	line   inputKind = ""
	number inputKind = "number"
	date   inputKind = "date"
	lines  inputKind = "lines"
	check  inputKind = "checkbox"
	hidden inputKind = "hidden"
)

// input is one field of a form.
type input struct {
	Name, Label, Hint, Value string
	Kind                     inputKind
	// Options makes it a choice. An empty one reads "any".
	Options []string
	// Suggest names a list of the API whose names are offered. The address of a
	// form for something new may fill such an input in.
	Suggest              string
	Required, Mono, Half bool
	Secret               bool // never sent back
	Below                templ.Component
}

// ask shows a form, or carries it out with do. What do sends must follow from the
// fields alone, so that a form that is sent again makes the same request.
func (v *visit) ask(f form, do func() error) error {
	h := head{Title: f.Title, Lead: f.Lead, Within: f.Back, Still: true, Narrow: true, Assets: f.Assets}
	if v.r.Method != http.MethodPost {
		if v.err == nil && f.Sensitive && !v.me.Fresh && v.may(api.Viewer) {
			return &api.Problem{Status: http.StatusForbidden, Verify: true}
		}
		return v.page(h, f.Above, formBody(v, f, &api.Problem{}))
	}
	v.err = nil // what the form showed may have gone with its own first sending
	err := do()
	problem, refused := errors.AsType[*api.Problem](err)
	if !refused || problem.Status == http.StatusUnauthorized {
		return err
	}
	if problem.Status >= http.StatusInternalServerError || problem.Status == http.StatusMisdirectedRequest {
		v.key = cmp.Or(v.field("key"), v.key) // it may have acted
	}
	return v.render(problem.Status, frame(v, h, join(f.Above, formBody(v, f, problem))))
}

// value is what an input shows: what was typed, or else what the form offers.
func (v *visit) value(in input) string {
	switch {
	case in.Secret:
		return ""
	case v.r.Method == http.MethodPost && in.Kind != hidden, in.Suggest != "" && strings.HasPrefix(v.r.URL.Path, "/new/"):
		return v.field(in.Name)
	}
	return in.Value
}

func (v *visit) typedInto(inputs []input) bool {
	return slices.ContainsFunc(inputs, func(in input) bool { return v.value(in) != in.Value && in.Options == nil })
}

// submit makes a change, unless a field could not be read.
func submit[Out any](v *visit, method, path string, in any) (out Out, err error) {
	if v.err != nil {
		return out, v.err
	}
	out, err = send[Out](v, method, path, in)
	if problem, ok := errors.AsType[*api.Problem](err); ok { // whose words are for those who choose their own keys
		switch {
		case problem.Unknown:
			cause, _, _ := strings.Cut(problem.Detail, ";")
			problem.Detail = cause + ". Send it again: it acts only once"
		case problem.Detail == api.ErrKeyUsed.Detail:
			err = api.Conflict("this form was sent before with other values, and that may have been done. Look first: sending it again acts anew")
		}
	}
	return out, err
}

// change is submit for a reply that is not shown, and goes on to then.
func (v *visit) change(method, path string, in any, then string) error {
	if _, err := submit[api.None](v, method, path, in); err != nil {
		return err
	}
	return v.redirect(then)
}

// outcome shows what a change gave, which may never be shown again.
func (v *visit) outcome(title, lead, back string, content ...templ.Component) error {
	done := actions(action{Label: "Done", Href: back}.primary())
	return v.page(head{Title: title, Lead: lead, Within: back, Still: true, Narrow: true}, append(content, done)...)
}
