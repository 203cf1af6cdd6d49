package cli

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/sessions"
)

func (a *app) scheduleCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME (--cron CRON | --every DURATION | --at TIME) [flags] -- COMMAND...", Short: "Create a schedule, and show its next runs",
		Example: `  regent schedule create backup --cron "30 2 * * *" --timezone Europe/London -- restic backup src
  regent schedule create poll --every 30s --retries 2 -- ./poll.sh
  regent schedule create launch --at "2030-03-14 09:30" -- make release
  regent schedule create triage --cron @daily --agent claude --project web -- "Fix one flaky test."`,
	}
	describe := scheduleFlags(cmd)
	cmd.MarkFlagsOneRequired("cron", "every", "at")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) == 1 && !cmd.Flags().Changed("agent") {
			return usagef("COMMAND is missing")
		}
		in, err := describe(args[1:])
		if err != nil {
			return err
		}
		s, err := client.Post[scheduler.Schedule](ctx, c, client.Path("schedules"), scheduler.New{Name: api.Name(args[0]), Cron: *in.Cron, Session: *in.Session, Settings: in.Settings})
		if err != nil {
			return err
		}
		return a.print(s, func() { a.scheduleSaved(s) })
	})
	return cmd
}

func (a *app) scheduleEdit() *cobra.Command {
	cmd := &cobra.Command{
		Use: "edit NAME [flags] [-- COMMAND...]", Short: "Change what is given, and show the next runs", ValidArgsFunction: completeSchedule,
		Example: `  regent schedule edit backup --cron "0 3 * * *" --missed skip
  regent schedule edit backup --env RESTIC_PASSWORD -- restic backup src docs`,
	}
	describe := scheduleFlags(cmd)
	unset := cmd.Flags().StringArray("unset-env", nil, "remove the variable `NAME`")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		in, err := describe(args[1:])
		if err != nil {
			return err
		}
		path := client.Path("schedules", args[0])
		old, err := client.Get[scheduler.Schedule](ctx, c, path)
		if err != nil {
			return err
		}
		if in.Session, err = overlay(cmd, old.Session, *in.Session); err != nil {
			return err
		}
		in.UnsetEnv = *unset
		s, err := client.Send[scheduler.Schedule](ctx, c, http.MethodPatch, path, in)
		if err != nil {
			return err
		}
		return a.print(s, func() { a.scheduleSaved(s) })
	})
	return cmd
}

// overlay returns a session with the fields that the command line gave it.
func overlay(cmd *cobra.Command, session, given sessions.New) (*sessions.New, error) {
	if cmd.Flags().Changed("agent") && (given.Agent == "") != (session.Agent == "") {
		session.Command, session.NewAgent = nil, sessions.NewAgent{}
	} else if session.Agent != "" && len(given.Command) > 0 {
		given.Prompt, given.Command = strings.Join(given.Command, " "), nil
	}
	if given.Machine != "" || len(given.Labels) > 0 {
		session.Machine, session.Labels = "", nil
	}
	for flag, unset := range map[string]func(){ // JSON leaves out an empty value
		"project":      func() { session.Project = "" },
		"dir":          func() { session.Dir = "" },
		"max-restarts": func() { session.MaxRestarts = 0 },
		"time-limit":   func() { session.TimeLimitSeconds = 0 },
	} {
		if cmd.Flags().Changed(flag) {
			unset()
		}
	}
	fields, err := json.Marshal(given)
	if err == nil {
		err = json.Unmarshal(fields, &session)
	}
	return &session, err
}

// scheduleFlags gives cmd the flags that describe a schedule, and returns the
// function that reads those that were given.
func scheduleFlags(cmd *cobra.Command) func(command []string) (scheduler.Edit, error) {
	var in scheduler.Edit
	describe := sessionFlags(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(true)
	times := map[string]string{"cron": "", "every": "@every ", "at": "@at "}
	flags.String("cron", "", "five cron fields, or @daily and its kin")
	flags.String("every", "", "an interval, down to 1s")
	flags.String("at", "", `one time, such as "2030-03-14 09:30"`)
	cmd.MarkFlagsMutuallyExclusive("cron", "every", "at")
	timezone := flags.String("timezone", "", "an IANA zone (default UTC)")
	flags.StringVar((*string)(&in.Missed), "missed", "", "which missed slots to run: once (the default), skip or all")
	flags.StringVar((*string)(&in.Overlap), "overlap", "", "while a run has not ended: skip (the default) or allow")
	retries := flags.Int("retries", 0, "how often to try a failed run again")
	secondsFlag(cmd, "backoff", "the `DURATION` before the first retry, which then doubles (default 10s)", func(n int) { in.BackoffSeconds = &n })
	_ = cmd.RegisterFlagCompletionFunc("missed", oneOf("once", "skip", "all"))
	_ = cmd.RegisterFlagCompletionFunc("overlap", oneOf("skip", "allow"))
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args = args[:dash]
		}
		if len(args) > 1 {
			return errors.New("put -- before the command, and quotes around a cron expression")
		}
		return takes("NAME")(cmd, args)
	}
	return func(command []string) (scheduler.Edit, error) {
		for flag, prefix := range times {
			if flags.Changed(flag) {
				in.Cron = new(prefix + flags.Lookup(flag).Value.String())
			}
		}
		if flags.Changed("timezone") {
			in.Timezone = timezone
		}
		if flags.Changed("retries") {
			in.Retries = retries
		}
		session, err := describe(command)
		in.Session = &session
		return in, err
	}
}
