package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/scheduler/calendar"
	"github.com/regent/regent/services/scheduler/crontab"
	"github.com/regent/regent/services/sessions"
)

// imported is what became of a crontab, or would.
type imported struct {
	Items    []importedJob     `json:"items"`
	Problems []crontab.Problem `json:"problems"`
}

type importedJob struct {
	crontab.Job
	Result string `json:"result"` // preview, created or exists
}

func (a *app) scheduleImport() *cobra.Command {
	var options crontab.Options
	var where sessions.New
	var apply bool
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Make schedules of a crontab", Args: takes("FILE"),
		Long: `Show the schedules that a crontab would give, and with --apply create them.
Each line that cannot be taken is named, and makes the exit code 1.
Importing again creates only what is new. FILE may be -, for standard input.`,
		Example: `  crontab -l | regent schedule import -
  regent schedule import /etc/crontab --user root --machine server --apply`,
		RunE: a.do(func(ctx context.Context, args []string) error {
			options.Scope = string(api.NewName(string(where.Machine)) + " " + api.NewName(string(where.Project)))
			result, err := readCrontab(args[0], options)
			if err == nil && apply {
				err = result.create(ctx, where)
			}
			if err != nil {
				return err
			}
			if err := a.print(result, func() { a.importTable(result, apply) }); err != nil || len(result.Problems) == 0 {
				return err
			}
			return exitCode(1)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&apply, "apply", false, "create the schedules")
	flags.StringVar(&options.Timezone, "timezone", "", "the zone of lines before any CRON_TZ (default: this computer's, as for its cron)")
	flags.StringVar(&options.User, "user", "", "read a system crontab, and take this account's jobs")
	flags.StringVarP((*string)(&where.Machine), "machine", "m", "", "where to run; needed if there are several")
	flags.StringVarP((*string)(&where.Project), "project", "p", "", "the project that they belong to")
	_ = cmd.RegisterFlagCompletionFunc("machine", completeMachine)
	_ = cmd.RegisterFlagCompletionFunc("project", completeProject)
	return cmd
}

func readCrontab(path string, options crontab.Options) (result imported, err error) {
	if options.User == "" && (path == "/etc/crontab" || strings.HasPrefix(path, "/etc/cron.d/")) {
		return result, usagef("each job of %s names an account; say whose to take with --user", path)
	}
	if options.Timezone = cmp.Or(options.Timezone, localZone()); options.Timezone == "" && time.Now().Format("MST") != "UTC" {
		return result, usagef("this computer's time zone has no name; give it with --timezone")
	}
	if _, err := calendar.Zone(options.Timezone); err != nil {
		return result, usagef("--timezone: %w", err)
	}
	file, err := openInput(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	jobs, problems, err := crontab.Read(file, options)
	result = imported{[]importedJob{}, append([]crontab.Problem{}, problems...)}
	for _, job := range jobs {
		result.Items = append(result.Items, importedJob{job, "preview"})
	}
	return result, err
}

// localZone returns the name that the time package keeps to itself.
func localZone() string {
	link, _ := os.Readlink("/etc/localtime")
	_, name, _ := strings.Cut(link, "zoneinfo/")
	return cmp.Or(strings.TrimPrefix(os.Getenv("TZ"), ":"), name)
}

func (r *imported) create(ctx context.Context, session sessions.New) error {
	c, err := client.FromEnv()
	if err != nil {
		return err
	}
	var taken []importedJob
	for _, job := range r.Items {
		session.Command, session.Dir, session.Env = job.Command, job.Dir, job.Env
		job.Result = "created"
		_, err := client.Post[scheduler.Schedule](ctx, c, client.Path("schedules"),
			scheduler.New{Name: api.Name(job.Name), Cron: job.Cron, Session: session, Settings: scheduler.Settings{Timezone: &job.Timezone}})
		switch problem, refused := errors.AsType[*api.Problem](err); {
		case err == nil:
			taken = append(taken, job)
		case refused && problem.Status == http.StatusConflict && scheduleExists(ctx, c, job.Name):
			job.Result = "exists"
			taken = append(taken, job)
		case refused:
			r.Problems = append(r.Problems, crontab.Problem{Line: job.Line, Reason: problem.Detail})
		default:
			return fmt.Errorf("line %d: %w; importing again is safe", job.Line, err)
		}
	}
	r.Items = append(r.Items[:0], taken...)
	slices.SortFunc(r.Problems, func(a, b crontab.Problem) int { return a.Line - b.Line })
	return nil
}

func scheduleExists(ctx context.Context, c *client.Client, name string) bool {
	_, err := client.Get[scheduler.Schedule](ctx, c, client.Path("schedules", name))
	return err == nil
}

func (a *app) importTable(result imported, applied bool) {
	table(a, "LINE,SCHEDULE,WHEN,NEXT,RESULT,COMMAND", result.Items, func(job importedJob) []string {
		return []string{strconv.Itoa(job.Line), job.Name, job.Cron, inZone(job.Calendar.Next(time.Now()), job.Timezone), job.Result, fmt.Sprintf("%.60s", job.Text)}
	})
	for _, problem := range result.Problems {
		a.note(fmt.Sprintf("line %d: %s", problem.Line, problem.Reason))
	}
	if len(result.Items) > 0 {
		a.note(choose(applied, "take these jobs out of the crontab, or cron runs them too", "nothing was created; add --apply"))
	}
}
