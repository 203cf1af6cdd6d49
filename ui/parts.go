package ui

import (
	"net/http"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
)

// action is a link or a button. The zero value shows nothing.
type action struct {
	Label, Href string
	// Role, if set, makes it a change: it is offered to that role, by the leader.
	Role api.Access
	// Post acts at once. Otherwise Href is a page, such as a form.
	Post  bool
	Style string // primary, danger, quiet or none
	About string // what it acts on, where the label alone does not say
	// Download, if set, is the name under which Href is saved.
	Download string
}

// open leads to a form, and press acts at once.
func open(role api.Access, label, href string) action {
	return action{Label: label, Href: href, Role: role}
}

func press(role api.Access, label, href string) action {
	return action{Label: label, Href: href, Role: role, Post: true}
}

func (a action) primary() action { a.Style = "primary"; return a }

func (a action) danger() action { a.Style = "danger"; return a }

func (a action) about(name string) action { a.About = name; return a }

func (a action) when(fits bool) action { return choose(fits, a, action{}) }

func (a action) attributes() templ.Attributes {
	return templ.Attributes{"aria-label": templ.KV(a.Label+" "+a.About, a.About != ""), "download": templ.KV(a.Download, a.Download != "")}
}

// relay carries out a button whose route has the same path and takes no body.
func relay(v *visit) error {
	return v.change(http.MethodPost, v.r.URL.EscapedPath(), nil, v.next())
}

// tone is the colour of a state. A word always goes with it.
type tone string

const (
	good tone = "good"
	busy tone = "busy"
	warn tone = "warn"
	bad  tone = "bad"
	idle tone = "idle"
)

var tones = map[string]tone{
	"online": good, "running": good, "active": good, "live": good, "synced": good, "good": good, "ok": good, "valid": good, "delivered": good, "finished": good, "joined": good,
	"pending": busy, "waiting": busy, "requested": busy, "resealing": busy, "invited": busy, "stopping": busy, "unpublishing": busy,
	"unknown": warn, "held": warn, "uncertain": warn, "unproven": warn, "interrupted": warn, "missed": warn, "foreign": warn,
	"offline": bad, "failed": bad, "lost": bad, "disabled": bad, "denied": bad, "drift": bad, "refused": bad,
}

// state shows a state's name in its usual tone.
func state[T ~string](name T) templ.Component {
	t, known := tones[string(name)]
	return mark(choose(known, t, idle), string(name))
}

// fact is a row of a list of facts. One with no value is left out.
type fact struct {
	Name  string
	Value templ.Component
}

// text shows any kind of string, and is nil for an empty one.
func text[T ~string](s T) templ.Component { return styled("", string(s)) }

func mono[T ~string](s T) templ.Component { return styled("mono", string(s)) }

// aside is a quieter line below something.
func aside(message string) templ.Component {
	if message == "" {
		return nil
	}
	return small(message)
}

func styled(class, s string) templ.Component {
	if s == "" {
		return nil
	}
	return span(class, s)
}

// linkTo leads to the page of a named thing in a section.
func linkTo[T ~string](section string, name T) templ.Component {
	if name == "" {
		return nil
	}
	return anchor(path(section, string(name)), text(name))
}

// join is its parts one after another, and nil if they all are.
func join(parts ...templ.Component) templ.Component {
	var present []templ.Component
	for _, part := range parts {
		if part != nil {
			present = append(present, part)
		}
	}
	if present == nil {
		return nil
	}
	return templ.Join(present...)
}

// only is part if it fits, and else nil.
func only(fits bool, part templ.Component) templ.Component { return choose(fits, part, nil) }

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
