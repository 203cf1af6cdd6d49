package ui

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/a-h/templ"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
	"github.com/regent/regent/services/vault/dotenv"
)

func showSessions(v *visit) error {
	list := listed[sessions.Session](v, "/sessions", "machine", "project", "state", "agent_state", "archived")
	return v.page(head{Title: "Sessions", Lead: "Commands in terminals on your machines.", Actions: []action{open(api.Operator, "New session", "/new/session").primary()}},
		filters("Filter",
			input{Name: "state", Label: "State", Options: []string{"", "running", "pending", "unknown", "exited", "failed", "cancelled", "lost"}},
			input{Name: "agent_state", Label: "Agent", Options: []string{"", "needs_you", "working", "idle", "unknown", "recovering", "recovery_needed"}},
			machineInput, projectInput, input{Name: "archived", Label: "Archived", Kind: check}),
		sessionTable(list.Items, v.none("No sessions yet. Start one, and it keeps running when you leave.")), v.pager(list.Next))
}

func sessionTable(items []sessions.Session, none string) templ.Component {
	return table("Command,State,Machine,Project,Person,Created", items, none, func(s sessions.Session) row {
		return cells(s.ID, sessionLink(s), sessionState(s), linkTo("machines", s.Machine), text(s.Project), text(s.Person), ago(&s.CreatedAt))
	})
}

func sessionLink(s sessions.Session) templ.Component {
	return join(anchor(path("sessions", s.ID), styled("mono clip", title(s))), doing(s))
}

func sessionState(s sessions.Session) templ.Component {
	switch {
	case s.AgentState != "" && s.StopRequestedAt == nil:
		return agentState(s)
	case s.State == link.Exited && s.ExitCode != nil:
		return mark(choose(*s.ExitCode == 0 || s.StopRequestedAt != nil, idle, bad), fmt.Sprint("exit ", *s.ExitCode))
	case s.State == link.Running && s.StopRequestedAt != nil:
		return state("stopping")
	}
	return state(s.State)
}

// commandLine is a command as it is typed into a form, which gives it to sh.
func commandLine(command []string) string {
	if len(command) == 3 && slices.Equal(command[:2], []string{"sh", "-c"}) {
		return command[2]
	}
	return shellescape.QuoteCommand(command)
}

func title(s sessions.Session) string { return brief(work(s.Command, s.Agent, s.Prompt)) }

// brief is enough of a line to know it by.
func brief(line string) string {
	whole := cmp.Or(strings.TrimSpace(line), "(no command)")
	start := fmt.Sprintf("%.80s", whole)
	return start + choose(start == whole, "", "…")
}

// launchInputs describes a session, for a launch and for a schedule.
func launchInputs(s sessions.New) (first, more []input) {
	grace := ""
	if s.GraceSeconds != nil {
		grace = duration(*s.GraceSeconds)
	}
	first, more = agentInputs(s)
	return append(first, []input{
			{Name: "command", Label: "Command", Hint: "Run by `sh`. For a shell to work in, type `bash`.", Kind: lines, Value: commandLine(s.Command), Mono: true},
			machineInput.filled(string(s.Machine)).hinted("Needed if there are several."),
			projectInput.filled(string(s.Project)).hinted("Gives it that project’s secrets."),
		}...), append([]input{
			{Name: "dir", Label: "Folder", Value: s.Dir, Mono: true, Half: true},
			{Name: "labels", Label: "Or any machine labelled", Hint: "Such as `gpu=yes`.", Value: s.Labels.String(), Mono: true, Half: true},
			{Name: "env", Label: "Variables", Hint: "`NAME=value` on each line. Nothing is expanded.", Kind: lines, Mono: true, Secret: true},
			{Name: "restart", Label: "Restart", Hint: "By default, only an agent is.", Options: []string{byDefault, "never", "on-failure", "always"}, Value: string(s.Restart), Half: true},
			{Name: "max_restarts", Label: "Restarts at most", Kind: number, Value: choose(s.MaxRestarts > 0, strconv.Itoa(s.MaxRestarts), ""), Half: true},
			{Name: "time_limit", Label: "Time limit", Hint: "Such as `30m`.", Value: choose(s.TimeLimitSeconds > 0, duration(s.TimeLimitSeconds), ""), Half: true},
			{Name: "grace", Label: "Grace", Hint: "From SIGTERM to SIGKILL.", Value: grace, Half: true},
		}, more...)
}

// launch returns s with what launchInputs were given. A command that was left as
// it was keeps its exact arguments.
func (v *visit) launch(s sessions.New) sessions.New {
	if typed := v.block("command"); typed != commandLine(s.Command) {
		s.Command = choose(strings.TrimSpace(typed) == "", nil, []string{"sh", "-c", strings.TrimSpace(typed)})
	}
	s.Machine, s.Project, s.Labels, s.Dir = v.name("machine"), v.name("project"), v.labels("labels"), v.trimmed("dir")
	s.Restart, s.MaxRestarts = choose(v.field("restart") == byDefault, "", v.name("restart")), orZero(v.whole("max_restarts"))
	s.TimeLimitSeconds, s.GraceSeconds = orZero(v.seconds("time_limit")), v.seconds("grace")
	variables, err := dotenv.Parse(strings.NewReader(v.block("env")), true)
	if err != nil {
		v.invalid("variables: %s", err)
	}
	s.Env = map[string]string{}
	for _, variable := range variables {
		s.Env[variable.Name] = variable.Value
	}
	return v.withAgent(s)
}

func launchSession(v *visit) error {
	f := form{Title: "New session", Verb: "Start", Back: "/sessions"}
	f.Inputs, f.More = launchInputs(sessions.New{})
	return v.ask(f, func() error {
		s, err := submit[sessions.Session](v, http.MethodPost, "/sessions", v.launch(sessions.New{}))
		if err != nil {
			return err
		}
		return v.redirect(path("sessions", s.ID))
	})
}

func stopSession(v *visit) error {
	return v.confirmOnSession("Stop", "stop", "Its processes get SIGTERM, and SIGKILL once their grace is over. It is not restarted.")
}

func archiveSession(v *visit) error {
	return v.confirmOnSession("Archive", "archive", "It leaves the list, and its output is deleted for good.")
}

func (v *visit) confirmOnSession(verb, route, lead string) error {
	at := path("sessions", v.param("id"))
	s := load[sessions.Session](v, at)
	return v.ask(form{Title: verb + " “" + title(s) + "” on " + string(s.Machine) + "?", Lead: lead, Verb: verb, Back: at, Danger: true}, func() error {
		return v.change(http.MethodPost, at+"/"+route, nil, at)
	})
}
