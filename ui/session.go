package ui

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/a-h/templ"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/screen"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
	"github.com/regent/regent/services/terminals"
)

// shownOutput is how many bytes of a session's output a page holds.
const shownOutput = 64 << 10

// sessionView is one of a session's tabs.
type sessionView struct {
	*visit
	sessions.Session
	at string
}

func (v *visit) session() sessionView {
	at := path("sessions", v.param("id"))
	return sessionView{v, load[sessions.Session](v, at), at}
}

// controlled reports whether the visitor may type into the session, or end it.
func (s sessionView) controlled() bool {
	return s.may(api.Owner) || s.may(api.Operator) && s.Person == s.me.Name
}

// tab shows content under the session's tabs, of which the one at suffix is current.
func (s sessionView) tab(suffix string, content templ.Component, assets ...string) error {
	ended := s.State.Final()
	return s.page(head{Title: title(s.Session), State: sessionState(s.Session), Assets: assets, Still: suffix == "/changes", Actions: []action{
		press(api.Operator, "Resume", s.at+"/resume").when(s.controlled() && ended && s.Agent != "" && s.ArchivedAt == nil),
		open(api.Operator, "Stop", s.at+"/stop").danger().when(s.controlled() && !ended),
		open(api.Operator, "Archive", s.at+"/archive").danger().when(s.controlled() && ended && s.ArchivedAt == nil),
	}},
		only(s.Error != "", callout(bad, sentence(s.Error))),
		only(s.State == sessions.Unknown, callout(warn, "Machine "+string(s.Machine)+" cannot be reached, so this may or may not be running.")),
		only(s.WorktreeKept != "", callout(warn, "Its worktree was kept. "+sentence(s.WorktreeKept))),
		s.agentPanel(),
		tabs(s.at+suffix,
			action{Label: "Terminal", Href: s.at}.when(!ended && hasTerminal()),
			action{Label: "Text", Href: s.at + "/text"}.when(!ended),
			action{Label: "Output", Href: s.at + "/output"},
			action{Label: "Messages", Href: s.at + "/messages"}.when(s.Agent != ""),
			action{Label: "Changes", Href: s.at + "/changes"}.when(s.Branch != "" && s.ArchivedAt == nil),
		),
		content,
		facts(
			fact{"Session", mono(s.ID)},
			fact{"Machine", linkTo("machines", s.Machine)},
			fact{"Project", text(s.Project)},
			fact{"Person", text(s.Person)},
			fact{"Started", ago(s.StartedAt)},
			fact{"Ended", ago(s.EndedAt)},
			fact{"Folder", mono(s.Dir)},
			fact{"Branch", mono(s.Branch)},
			fact{"Conversation", mono(s.Conversation)},
			fact{"Restart", only(s.Restart != sessions.Never, text(fmt.Sprintf("%s, attempt %d", s.Restart, s.Attempt)))},
			fact{"Restarts", ago(s.RestartAt)},
			fact{"Time limit", only(s.TimeLimitSeconds > 0, text(duration(s.TimeLimitSeconds)))},
			fact{"Command", only(title(s.Session) != commandLine(s.Command), styled("mono wide", commandLine(s.Command)))},
			fact{"Prompt", styled("message wide", s.Prompt)},
		))
}

func showTerminal(v *visit) error {
	s := v.session()
	if s.State.Final() || !hasTerminal() {
		return s.asText()
	}
	return s.tab("", terminal("/api/v1"+s.at+choose(s.controlled(), "/terminal", "/view")), "xterm.css", "terminal.css", "terminal.js")
}

func showText(v *visit) error { return v.session().asText() }

func (s sessionView) asText() error {
	if s.State.Final() {
		return s.asOutput()
	}
	shown := empty("Waiting for it to start…")
	if s.State != link.Pending {
		shown = fromMachine(s, "/screen", func(now terminals.Screen) templ.Component { return screenText("The screen, as text", now.Text) })
	}
	return s.tab("/text", join(shown, only(s.controlled(), typing(s.at))))
}

func showOutput(v *visit) error { return v.session().asOutput() }

func (s sessionView) asOutput() error {
	if s.ArchivedAt != nil {
		return s.tab("/output", empty("It is archived, and its output deleted."))
	}
	query := choose(s.field("offset") == "", with("/output", "last", strconv.Itoa(shownOutput)), with("/output", "offset", s.field("offset")))
	return s.tab("/output", fromMachine(s, query, func(out link.Output) templ.Component {
		if len(out.Data) == 0 {
			return empty("No output.")
		}
		from := func(label string, offset int64) action {
			return action{Label: label, Href: fmt.Sprint(s.at, "/output?offset=", max(0, offset))}
		}
		return join(screenText("Output", screen.Text(out.Data[:min(shownOutput, len(out.Data))])), actions(
			from("Earlier", out.Offset-shownOutput).when(out.Offset > 0),
			from("Later", out.Offset+shownOutput).when(len(out.Data) > shownOutput),
			action{Label: "Latest", Href: s.at + "/output"}.when(s.field("offset") != ""),
		))
	}))
}

// fromMachine shows what the session's machine holds. If that does not answer,
// the rest of the page still stands.
func fromMachine[T any](s sessionView, route string, show func(T) templ.Component) templ.Component {
	if s.err != nil {
		return nil
	}
	out, err := get[T](s.visit, s.at+route)
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return callout(bad, sentence(problem.Detail))
	}
	s.err = err
	return show(out)
}

func sendInput(v *visit) error {
	in := terminals.Input{Text: v.field("text"), Enter: true, Takeover: v.checked("takeover")}
	if key := v.field("press"); key != "" {
		in.Text, in.Enter = find(keys, func(k terminalKey) bool { return k.Name == key }).Bytes, false
	}
	return v.change(http.MethodPost, path("sessions", v.param("id"), "input"), in, v.next())
}

// terminalKey is one that a phone's keyboard lacks.
type terminalKey struct{ Label, Name, Bytes string }

var keys = []terminalKey{
	{"Esc", "Esc", "\x1b"}, {"Tab", "Tab", "\t"}, {"^C", "^C, interrupt", "\x03"},
	{"←", "Left", "\x1b[D"}, {"↓", "Down", "\x1b[B"}, {"↑", "Up", "\x1b[A"}, {"→", "Right", "\x1b[C"},
}
