package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/scheduler/plan"
)

func (a *app) scheduleRun() *cobra.Command {
	return &cobra.Command{
		Use: "run NAME", Short: "Run a schedule now, and print the session's ID", Args: takes("NAME"), ValidArgsFunction: completeSchedule,
		Example: "  regent schedule run backup",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			run, err := client.Post[scheduler.Run](ctx, c, client.Path("schedules", args[0], "runs"), nil)
			if err != nil {
				return err
			}
			return a.print(run, func() { a.say("%s", run.ID) })
		}),
	}
}

func (a *app) scheduleCancel() *cobra.Command {
	return &cobra.Command{
		Use: "cancel NAME [RUN]", Short: "Cancel a run, or all that have not ended", Args: takes("NAME", "[RUN]"), ValidArgsFunction: completeSchedule,
		Example: "  regent schedule cancel backup",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			ids := args[1:]
			if len(ids) == 0 {
				history, err := client.List[scheduler.Run](ctx, c, client.Path("schedules", args[0], "runs"), nil, 0)
				if err != nil {
					return err
				}
				for _, run := range history.Items { // newest first, so that none starts in another's place
					if run.Outcome.Open() {
						ids = append(ids, run.ID)
					}
				}
			}
			var cancelled api.List[scheduler.Run]
			cancelled.Items = make([]scheduler.Run, len(ids))
			for i, id := range ids {
				var err error
				if cancelled.Items[i], err = client.Post[scheduler.Run](ctx, c, client.Path("schedules", args[0], "runs", id, "cancel"), nil); err != nil {
					return err
				}
			}
			return a.print(cancelled, func() {
				for _, run := range cancelled.Items {
					a.say("Run %s: %s.", run.ID, choose(run.Outcome == plan.Running, "stopping", run.String()))
				}
				if len(ids) == 0 {
					a.say("Every run has ended.")
				}
			})
		}),
	}
}

func (a *app) scheduleHistory() *cobra.Command {
	var limit uint16
	cmd := &cobra.Command{
		Use: "history NAME", Short: "List what became of a schedule's slots, newest first", Args: takes("NAME"), ValidArgsFunction: completeSchedule,
		Example: "  regent schedule history backup",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			s, err := client.Get[scheduler.Schedule](ctx, c, client.Path("schedules", args[0]))
			if err != nil {
				return err
			}
			list, err := client.List[scheduler.Run](ctx, c, client.Path("schedules", args[0], "runs"), nil, int(limit))
			if err != nil {
				return err
			}
			return a.print(list, func() {
				table(a, "SLOT,RUN,ATTEMPT,LATE,OUTCOME", list.Items, func(r scheduler.Run) []string {
					var late string
					if r.LatenessMS != nil {
						late = (time.Duration(*r.LatenessMS) * time.Millisecond).String()
					}
					attempted := r.Attempt > 0
					return []string{inZone(r.Slot, s.Timezone), choose(attempted, r.ID, ""), choose(attempted, fmt.Sprint(r.Attempt, choose(r.Manual, " (manual)", "")), ""), late, r.String()}
				})
				if list.Next != "" {
					a.note("there are older records; --limit 0 lists them all")
				}
			})
		}),
	}
	cmd.Flags().Uint16Var(&limit, "limit", 20, "how many to list, or 0 for all")
	return cmd
}
